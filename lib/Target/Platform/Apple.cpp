//===- Apple.cpp - macOS and iOS ------------------------------------------===//

#include "gcomp/Codegen/Program.h"
#include "gcomp/Target/Platform.h"

#include "llvm/IR/Module.h"
#include "llvm/Object/MachO.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace gcomp {

/// Code reaches 2 GiB, and must get past the weights to the program's data.
static constexpr int64_t maxWeightBytes = int64_t{1792} << 20;

static constexpr StringLiteral weightSection = "__weights";

/// A system that does not know a name leaves the 0 in place.
static constexpr StringLiteral askSysctl = R"(
declare i32 @sysctlbyname(ptr, ptr, ptr, ptr, i64)

@dotprod = private constant [29 x i8] c"hw.optional.arm.FEAT_DotProd\00"
@i8mm = private constant [26 x i8] c"hw.optional.arm.FEAT_I8MM\00"
@bf16 = private constant [26 x i8] c"hw.optional.arm.FEAT_BF16\00"

define internal i32 @has_feature(ptr %name, i32 %bit) alwaysinline {
  %value.p = alloca i32
  %size.p = alloca i64
  store i32 0, ptr %value.p
  store i64 4, ptr %size.p
  call i32 @sysctlbyname(ptr %name, ptr %value.p, ptr %size.p, ptr null, i64 0)
  %value = load i32, ptr %value.p
  %present = icmp ne i32 %value, 0
  %answer = select i1 %present, i32 %bit, i32 0
  ret i32 %answer
}

define internal i32 @read_features() alwaysinline {
  %dotprod = call i32 @has_feature(ptr @dotprod, i32 1)
  %i8mm = call i32 @has_feature(ptr @i8mm, i32 2)
  %bf16 = call i32 @has_feature(ptr @bf16, i32 4)
  %integers = or i32 %dotprod, %i8mm
  %all = or i32 %integers, %bf16
  ret i32 %all
})";

namespace {
class Apple : public Platform {
public:
  /// The ABI demands a chain of frames, from which compact unwind data follows.
  void applyConventions(Module &module, const Target &) const override {
    for (Function &function : module.getFunctionDefs()) {
      function.setUWTableKind(UWTableKind::Sync);
      function.addFnAttr("frame-pointer",
                         module.getTargetTriple().isX86() ? "all" : "non-leaf");
    }
  }

  StringRef getAArch64FeatureReader(const Triple &) const override {
    return askSysctl;
  }

  int64_t getMaxWeightBytes(const Triple &) const override {
    return maxWeightBytes;
  }

  void placeWeights(GlobalVariable &weights) const override {
    weights.setSection(("__TEXT," + weightSection).str());
  }

  std::string reserveWeights(const GlobalVariable &weights) const override {
    return formatv(".section {0}\n.balign {1}\n_{2}:\n.text",
                   weights.getSection(), bufferAlignment, weights.getName());
  }

  void writeObject(MutableArrayRef<char> object, const GlobalVariable &weights,
                   function_ref<void()> writeWeights,
                   raw_ostream &os) const override;

  Link getLink(const Triple &triple, StringRef fileName) const override {
    return {{"clang"},
            {"--target=" + triple.str(), "-install_name",
             ("@rpath/" + fileName).str()},
            ""};
  }
};
} // namespace

/// A structure in an object, to be changed in place.
template <typename Struct>
static Struct &edit(const char *bytes) {
  return *reinterpret_cast<Struct *>(const_cast<char *>(bytes));
}

/// Adds `shift` to the offset of each table that follows the sections.
static void moveTables(const object::MachOObjectFile &file,
                       MutableArrayRef<MachO::section_64> sections,
                       uint32_t shift) {
  auto move = [&](uint32_t &offset) { offset += offset ? shift : 0; };
  for (MachO::section_64 &section : sections)
    move(section.reloff);
  for (const auto &command : file.load_commands()) {
    switch (command.C.cmd) {
    case MachO::LC_SYMTAB:
      move(edit<MachO::symtab_command>(command.Ptr).symoff);
      move(edit<MachO::symtab_command>(command.Ptr).stroff);
      break;
    case MachO::LC_DYSYMTAB:
      move(edit<MachO::dysymtab_command>(command.Ptr).indirectsymoff);
      break;
    case MachO::LC_DATA_IN_CODE:
    case MachO::LC_LINKER_OPTIMIZATION_HINT:
      move(edit<MachO::linkedit_data_command>(command.Ptr).dataoff);
      break;
    default:
      break;
    }
  }
}

/// An object is one segment, and then tables. The weights go to the end of the
/// segment, so no other address changes. Relocations name them by symbol.
void Apple::writeObject(MutableArrayRef<char> object,
                        const GlobalVariable &weights,
                        function_ref<void()> writeWeights,
                        raw_ostream &os) const {
  StringRef bytes(object.data(), object.size());
  auto file = cantFail(
      object::ObjectFile::createMachOObjectFile(MemoryBufferRef(bytes, "")));
  auto &segment =
      edit<MachO::segment_command_64>(file->begin_load_commands()->Ptr);
  assert(segment.cmd == MachO::LC_SEGMENT_64 &&
         segment.vmsize == segment.filesize && "nothing is filled with zeros");
  uint64_t end = segment.fileoff + segment.filesize;
  uint64_t address = alignTo(segment.vmsize, bufferAlignment);
  uint64_t size = getBytes(weights);
  uint64_t growth = address + size - segment.vmsize;
  // The tables keep their alignment.
  uint64_t shift = alignTo(growth, sizeof(uint64_t));

  MutableArrayRef sections(reinterpret_cast<MachO::section_64 *>(&segment + 1),
                           segment.nsects);
  MachO::section_64 *section =
      find_if(sections, [](const MachO::section_64 &section) {
        return StringRef(section.sectname, sizeof section.sectname)
                   .rtrim('\0') == weightSection;
      });
  MachO::symtab_command table = file->getSymtabLoadCommand();
  for (MachO::nlist_64 &symbol : MutableArrayRef(
           &edit<MachO::nlist_64>(&object[table.symoff]), table.nsyms))
    if (symbol.n_sect == section - sections.data() + 1)
      symbol.n_value = address;
  section->addr = address;
  section->size = size;
  section->offset = segment.fileoff + address;
  segment.vmsize = segment.filesize = address + size;
  moveTables(*file, sections, shift);

  os << bytes.take_front(end);
  os.write_zeros(growth - size);
  writeWeights();
  os.write_zeros(shift - growth);
  os << bytes.drop_front(end);
}

const Platform &Platform::getApple() {
  static const Apple platform;
  return platform;
}

} // namespace gcomp
