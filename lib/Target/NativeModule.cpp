//===- NativeModule.cpp - From the LLVM dialect to machine code -----------===//

#include "gcomp/Target/NativeModule.h"

#include "Architecture/Architecture.h"
#include "BackendReport.h"
#include "Optimize.h"
#include "Runtime.h"
#include "Variants.h"
#include "Weights.h"
#include "gcomp/Target/AddressSpace.h"
#include "gcomp/Target/Interface.h"
#include "gcomp/Target/Platform.h"
#include "gcomp/Target/Target.h"

#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace gcomp {

void registerTranslations(mlir::DialectRegistry &registry) {
  mlir::registerBuiltinDialectTranslation(registry);
  mlir::registerLLVMDialectTranslation(registry);
}

NativeModule::NativeModule() = default;
NativeModule::NativeModule(NativeModule &&) noexcept = default;
NativeModule &NativeModule::operator=(NativeModule &&) noexcept = default;
NativeModule::~NativeModule() = default;

Expected<NativeModule>
NativeModule::translate(ArrayRef<mlir::ModuleOp> programs, ProgramLayout layout,
                        const Interface &interface, const Target &target,
                        bool optimize) {
  if (Error error = checkProgramFits(interface, layout, target))
    return error;
  NativeModule result;
  result.layout = std::move(layout);
  result.optimize = optimize;
  result.platform = &target.getPlatform();
  result.machine = target.createMachine(optimize);
  result.context = std::make_unique<LLVMContext>();
  // The module's name starts each local symbol, and LLVM keeps "llvm." to
  // itself.
  result.module = new Module(
      interface.prefix == "llvm" ? "_llvm" : interface.prefix, *result.context);

  Module &module = *result.module;
  module.setTargetTriple(target.getTriple());
  module.setDataLayout(result.machine->createDataLayout());
  if (result.machine->isPositionIndependent())
    module.setPICLevel(PICLevel::BigPIC);
  Expected<std::vector<Variant>> variants =
      addVariants(module, programs, target);
  if (!variants)
    return variants.takeError();
  if (Error error = declareWeights(module, result.layout, *result.platform))
    return error;
  addRuntime(module, interface, result.layout, target, *variants);
  for (Function &function : module.getFunctionDefs()) {
    function.setDoesNotThrow();
    if (target.getCpus().front().machine.compactCode)
      function.addFnAttr(Attribute::OptimizeForSize);
  }
  result.platform->applyConventions(module, target);
  return result;
}

void NativeModule::runPasses() {
  optimizeModule(*module, *machine, optimize);
  Architecture::find(module->getTargetTriple())->avoidBackendFaults(*module);
}

void NativeModule::emitLLVM(raw_ostream &os) {
  embedWeights(*module, layout, *platform);
  module->print(os, /*AAW=*/nullptr);
}

Expected<SmallVector<char, 0>> NativeModule::emitCode(bool assembly) {
  BackendReport &report = BackendReport::install(*module);
  SmallVector<char, 0> code;
  raw_svector_ostream os(code);
  legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, os, /*DwoOut=*/nullptr,
                               assembly ? CodeGenFileType::AssemblyFile
                                        : CodeGenFileType::ObjectFile);
  passes.run(*module);
  if (Error error = report.check(*module))
    return error;
  return code;
}

Expected<SmallVector<char, 0>> NativeModule::emitAssembly() {
  embedWeights(*module, layout, *platform);
  return emitCode(/*assembly=*/true);
}

Expected<SmallVector<char, 0>> NativeModule::emitObject() {
  reserveWeightSection(*module, *platform);
  return emitCode(/*assembly=*/false);
}

void NativeModule::writeObject(MutableArrayRef<char> object,
                               raw_ostream &os) const {
  writeWithWeights(object, *module, layout, *platform, os);
}

Expected<SmallVector<char, 0>> NativeModule::emitObjectWithoutWeights() {
  return emitCode(/*assembly=*/false);
}

} // namespace gcomp
