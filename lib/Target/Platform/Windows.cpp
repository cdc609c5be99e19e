//===- Windows.cpp - Windows, for MSVC and MinGW --------------------------===//

#include "gcomp/Codegen/Program.h"
#include "gcomp/Target/Platform.h"

#include "llvm/IR/Module.h"
#include "llvm/Object/COFF.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace gcomp {

/// Windows loads no image above 2 GiB, of which the program needs some.
static constexpr int64_t maxWeightBytes = int64_t{1792} << 20;

/// The linker sorts it into `.rdata`.
static constexpr StringLiteral weightSection = ".rdata$w";

/// The numbers are PF_ARM_V82_DP, PF_ARM_V82_I8MM and PF_ARM_V86_BF16.
static constexpr StringLiteral askKernel32 = R"(
declare dllimport i32 @IsProcessorFeaturePresent(i32)

define internal i32 @has_feature(i32 %number, i32 %bit) alwaysinline {
  %value = call i32 @IsProcessorFeaturePresent(i32 %number)
  %present = icmp ne i32 %value, 0
  %answer = select i1 %present, i32 %bit, i32 0
  ret i32 %answer
}

define internal i32 @read_features() alwaysinline {
  %dotprod = call i32 @has_feature(i32 43, i32 1)
  %i8mm = call i32 @has_feature(i32 66, i32 2)
  %bf16 = call i32 @has_feature(i32 68, i32 4)
  %integers = or i32 %dotprod, %i8mm
  %all = or i32 %integers, %bf16
  ret i32 %all
})";

namespace {
class Windows : public Platform {
public:
  /// LLVM adds the stack probes and `_fltused` by itself.
  void applyConventions(Module &module, const Target &) const override {
    for (Function &function : module.getFunctionDefs()) {
      function.setUWTableKind(UWTableKind::Async);
      // The system's profilers follow the chain of frames.
      if (module.getTargetTriple().isAArch64())
        function.addFnAttr("frame-pointer", "non-leaf");
    }
  }

  StringRef getSizeSuffix() const override { return "ULL"; }

  StringRef getAArch64FeatureReader(const Triple &) const override {
    return askKernel32;
  }

  int64_t getMaxWeightBytes(const Triple &) const override {
    return maxWeightBytes;
  }

  void placeWeights(GlobalVariable &weights) const override {
    weights.setSection(weightSection);
  }

  std::string reserveWeights(const GlobalVariable &weights) const override {
    return formatv(".section {0},\"dr\"\n.balign {1}\n{2}:\n.text",
                   weightSection, bufferAlignment, weights.getName());
  }

  void writeObject(MutableArrayRef<char> object, const GlobalVariable &weights,
                   function_ref<void()> writeWeights,
                   raw_ostream &os) const override;

  /// One DLL serves programs from both compilers.
  Link getLink(const Triple &triple, StringRef fileName) const override {
    std::string prefix =
        (Triple::getArchName(triple.getArch()) + "-w64-mingw32").str();
    Link link = {{prefix + "-gcc", prefix + "-clang"},
                 {"-Wl,--no-insert-timestamp,--disable-auto-image-base"},
                 ("LIBRARY \"" + fileName + "\"\n").str()};
    // MinGW has the same stack probe under another name.
    if (triple.isX86() && triple.isWindowsMSVCEnvironment())
      link.options.push_back("-Wl,--defsym=__chkstk=___chkstk_ms");
    return link;
  }
};
} // namespace

void Windows::writeObject(MutableArrayRef<char> object,
                          const GlobalVariable &weights,
                          function_ref<void()> writeWeights,
                          raw_ostream &os) const {
  using namespace llvm::object;
  StringRef bytes(object.data(), object.size());
  auto file = cantFail(COFFObjectFile::create(MemoryBufferRef(bytes, "")));
  // The weights go between the other sections and the symbols.
  uint32_t end = file->getPointerToSymbolTable();
  uint32_t offset = alignTo(end, bufferAlignment);
  auto size = static_cast<uint32_t>(getBytes(weights));
  for (SymbolRef entry : file->symbols()) {
    COFFSymbolRef symbol = file->getCOFFSymbol(entry);
    if (!symbol.isSectionDefinition() ||
        cantFail(entry.getName()) != weightSection)
      continue;
    auto *section = const_cast<coff_section *>(
        cantFail(file->getSection(symbol.getSectionNumber())));
    section->PointerToRawData = offset;
    section->SizeOfRawData = size;
    const_cast<coff_aux_section_definition *>(symbol.getSectionDefinition())
        ->Length = size;
  }
  const_cast<coff_file_header *>(file->getCOFFHeader())->PointerToSymbolTable =
      offset + size;
  os << bytes.take_front(end);
  os.write_zeros(offset - end);
  writeWeights();
  os << bytes.drop_front(end);
}

const Platform &Platform::getWindows() {
  static const Windows platform;
  return platform;
}

} // namespace gcomp
