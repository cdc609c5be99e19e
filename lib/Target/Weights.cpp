//===- Weights.cpp - Where the weights go in each kind of output ----------===//

#include "Weights.h"

#include "gcomp/Codegen/Program.h"
#include "gcomp/Target/Platform.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace gcomp {

static std::string getLocalName(const Module &module) {
  return (module.getName() + ".weights").str();
}

/// Makes the weights a local symbol of the object, and returns it.
static GlobalVariable *makeLocal(Module &module, const Platform &platform) {
  GlobalVariable *weights = module.getNamedGlobal(weightsSymbol);
  if (!weights)
    return nullptr;
  weights->setName(getLocalName(module));
  weights->setDSOLocal(true);
  platform.placeWeights(*weights);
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

Error declareWeights(Module &module, const ProgramLayout &layout,
                     const Platform &platform) {
  const Triple &triple = module.getTargetTriple();
  if (int64_t limit = platform.getMaxWeightBytes(triple);
      layout.weightBytes > limit)
    return createStringError(formatv(
        "the weights take {0} MiB, but a program for {1} can hold only {2} MiB",
        layout.weightBytes >> 20, triple.str(), limit >> 20));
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

void embedWeights(Module &module, const ProgramLayout &layout,
                  const Platform &platform) {
  GlobalVariable *weights = makeLocal(module, platform);
  if (!weights)
    return;
  std::string bytes;
  raw_string_ostream os(bytes);
  writeWeights(layout, os);
  weights->setInitializer(ConstantDataArray::getString(
      module.getContext(), bytes, /*AddNull=*/false));
  weights->setLinkage(GlobalValue::InternalLinkage);
}

void reserveWeightSection(Module &module, const Platform &platform) {
  if (GlobalVariable *weights = makeLocal(module, platform))
    module.appendModuleInlineAsm(platform.reserveWeights(*weights));
}

void writeWithWeights(MutableArrayRef<char> object, const Module &module,
                      const ProgramLayout &layout, const Platform &platform,
                      raw_ostream &os) {
  if (const GlobalVariable *weights =
          module.getNamedGlobal(getLocalName(module)))
    platform.writeObject(
        object, *weights, [&] { writeWeights(layout, os); }, os);
  else
    os.write(object.data(), object.size());
}

} // namespace gcomp
