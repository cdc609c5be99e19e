//===- Weights.cpp - Where the weights go in each kind of output ----------===//

#include "Weights.h"

#include "gcomp/Codegen/Program.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace gcomp {

/// Code reaches its constants and unwind tables by 32-bit offsets, so larger
/// weights must lie outside of that span. The threshold is well below 2 GiB
/// because a program may hold several models.
static constexpr int64_t maxNearBytes = int64_t{256} << 20;

/// `adrp` reaches 4 GiB, and must get past the weights to the program's data.
static constexpr int64_t maxAArch64Bytes = int64_t{3840} << 20;

static std::string getSectionName(const Module &module,
                                  const ProgramLayout &layout) {
  StringRef kind = ".rodata";
  if (layout.weightBytes > maxNearBytes)
    kind = module.getTargetTriple().isX86() ? ".lrodata" : ".data.rel.ro";
  return (kind + "." + module.getName() + ".weights").str();
}

/// Makes the weights a local symbol of the object, and returns it.
static GlobalVariable *makeLocal(Module &module, const ProgramLayout &layout) {
  GlobalVariable *weights = module.getNamedGlobal(weightsSymbol);
  if (!weights)
    return nullptr;
  weights->setName(module.getName() + ".weights");
  weights->setDSOLocal(true);
  if (layout.weightBytes > maxNearBytes && module.getTargetTriple().isX86())
    weights->setCodeModel(CodeModel::Large);
  return weights;
}

static void writeWeights(const ProgramLayout &layout, raw_ostream &os) {
  int64_t end = 0;
  for (const ProgramLayout::Weight &weight : layout.weights) {
    os.write_zeros(weight.offset - end);
    os.write(weight.bytes.data(), weight.bytes.size());
    end = weight.offset + static_cast<int64_t>(weight.bytes.size());
  }
  os.write_zeros(layout.weightBytes - end);
}

Error declareWeights(Module &module, const ProgramLayout &layout) {
  if (module.getTargetTriple().isAArch64() &&
      layout.weightBytes > maxAArch64Bytes)
    return createStringError(
        formatv("the weights take {0} MiB, but an AArch64 program can hold "
                "only {1} MiB",
                layout.weightBytes >> 20, maxAArch64Bytes >> 20));
  GlobalVariable *unsized = module.getNamedGlobal(weightsSymbol);
  if (!unsized)
    return Error::success();
  auto *type =
      ArrayType::get(Type::getInt8Ty(module.getContext()), layout.weightBytes);
  auto *weights = new GlobalVariable(module, type, /*isConstant=*/true,
                                     GlobalValue::ExternalLinkage,
                                     /*Initializer=*/nullptr);
  weights->setAlignment(Align(bufferAlignment));
  weights->takeName(unsized);
  unsized->replaceAllUsesWith(weights);
  unsized->eraseFromParent();
  return Error::success();
}

void embedWeights(Module &module, const ProgramLayout &layout) {
  GlobalVariable *weights = makeLocal(module, layout);
  if (!weights)
    return;
  std::string bytes;
  raw_string_ostream os(bytes);
  writeWeights(layout, os);
  weights->setInitializer(ConstantDataArray::getString(
      module.getContext(), bytes, /*AddNull=*/false));
  weights->setLinkage(GlobalValue::InternalLinkage);
  weights->setSection(getSectionName(module, layout));
}

void reserveWeightSection(Module &module, const ProgramLayout &layout) {
  GlobalVariable *weights = makeLocal(module, layout);
  if (!weights)
    return;
  std::string section = getSectionName(module, layout);
  StringRef flags = section.starts_with(".data")      ? "aw"
                    : section.starts_with(".lrodata") ? "al"
                                                      : "a";
  module.appendModuleInlineAsm(formatv(".pushsection {0},\"{1}\",%progbits\n"
                                       ".balign {2}\n"
                                       ".type {3},%object\n"
                                       ".size {3},{4}\n"
                                       "{3}:\n"
                                       ".popsection",
                                       section, flags, bufferAlignment,
                                       weights->getName(), layout.weightBytes)
                                   .str());
}

void writeWithWeights(MutableArrayRef<char> object, const Module &module,
                      const ProgramLayout &layout, raw_ostream &os) {
  StringRef bytes(object.data(), object.size());
  auto file = cantFail(object::ELF64LEFile::create(bytes));
  std::string name = getSectionName(module, layout);
  for (const auto &section : cantFail(file.sections())) {
    if (cantFail(file.getSectionName(section)) != name)
      continue;
    // A section may lie anywhere in the file, so this one moves to the end.
    auto &header = const_cast<object::ELF64LE::Shdr &>(section);
    header.sh_offset = alignTo(bytes.size(), bufferAlignment);
    header.sh_size = layout.weightBytes;
    os << bytes;
    os.write_zeros(header.sh_offset - bytes.size());
    writeWeights(layout, os);
    return;
  }
  os << bytes;
}

} // namespace gcomp
