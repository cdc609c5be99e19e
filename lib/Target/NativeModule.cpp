//===- NativeModule.cpp - From the LLVM dialect to machine code -----------===//

#include "gcomp/Target/NativeModule.h"

#include "BackendReport.h"
#include "Optimize.h"
#include "Runtime.h"
#include "Weights.h"
#include "gcomp/Target/Interface.h"
#include "gcomp/Target/Target.h"

#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace gcomp {

/// The baseline plus the chosen features, rather than the CPU by name: that
/// would enable extensions which the run-time check does not know.
static void setKernelTarget(Function &function, const Target &target) {
  function.addFnAttr("target-cpu", target.getBaselineCpu());
  function.addFnAttr("target-features", target.getFeatureString());
  // As a tuning, "x86-64" means the processors of 2003.
  bool isBaseline = target.getCpu() == target.getBaselineCpu();
  function.addFnAttr("tune-cpu", isBaseline ? "generic" : target.getCpu());
  if (target.getMachine().vectorBytes == 64) {
    function.addFnAttr("min-legal-vector-width", "512");
    function.addFnAttr("prefer-vector-width", "512");
  }
}

/// Gives indirect branches landing pads, protects return addresses, and says so
/// in `.note.gnu.property`: one object without that note turns the protection
/// off for the whole program. Older CPUs run these instructions as no-ops.
static void protectControlFlow(Module &module) {
  if (module.getTargetTriple().isX86()) {
    module.addModuleFlag(Module::Min, "cf-protection-branch", 1);
    module.addModuleFlag(Module::Min, "cf-protection-return", 1);
    return;
  }
  for (StringRef flag : {"branch-target-enforcement", "guarded-control-stack",
                         "sign-return-address"})
    module.addModuleFlag(Module::Min, flag, 1);
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("branch-target-enforcement");
    function.addFnAttr("guarded-control-stack");
    function.addFnAttr("sign-return-address", "non-leaf");
    function.addFnAttr("sign-return-address-key", "a_key");
  }
}

void registerTranslations(mlir::DialectRegistry &registry) {
  mlir::registerBuiltinDialectTranslation(registry);
  mlir::registerLLVMDialectTranslation(registry);
}

NativeModule::NativeModule() = default;
NativeModule::NativeModule(NativeModule &&) noexcept = default;
NativeModule &NativeModule::operator=(NativeModule &&) noexcept = default;
NativeModule::~NativeModule() = default;

Expected<NativeModule> NativeModule::translate(mlir::ModuleOp program,
                                               ProgramLayout layout,
                                               const Interface &interface,
                                               const Target &target,
                                               bool optimize) {
  NativeModule result;
  result.layout = std::move(layout);
  result.optimize = optimize;
  result.machine = target.createMachine(optimize);
  result.context = std::make_unique<LLVMContext>();

  // Translation derives the alignment of loads and stores from the layout.
  DataLayout dataLayout = result.machine->createDataLayout();
  program->setAttr("llvm.data_layout",
                   mlir::StringAttr::get(program.getContext(),
                                         dataLayout.getStringRepresentation()));
  // The module's name starts each local symbol, and LLVM keeps "llvm." to
  // itself.
  std::string name = interface.prefix == "llvm" ? "_llvm" : interface.prefix;
  result.module =
      mlir::translateModuleToLLVMIR(program, *result.context, name).release();
  if (!result.module)
    return createStringError("the program does not translate to LLVM IR");

  Module &module = *result.module;
  module.setTargetTriple(target.getTriple());
  module.setPICLevel(PICLevel::BigPIC);
  for (Function &function : module)
    if (!function.isDeclaration())
      setKernelTarget(function, target);
  if (Error error = declareWeights(module, result.layout))
    return error;
  addRuntime(module, interface, result.layout, target);
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    function.setUWTableKind(UWTableKind::Async);
  }
  protectControlFlow(module);
  return result;
}

void NativeModule::runPasses() { optimizeModule(*module, *machine, optimize); }

void NativeModule::emitLLVM(raw_ostream &os) {
  embedWeights(*module, layout);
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
  embedWeights(*module, layout);
  return emitCode(/*assembly=*/true);
}

Expected<SmallVector<char, 0>> NativeModule::emitObject() {
  reserveWeightSection(*module, layout);
  return emitCode(/*assembly=*/false);
}

void NativeModule::writeObject(MutableArrayRef<char> object,
                               raw_ostream &os) const {
  writeWithWeights(object, *module, layout, os);
}

Expected<SmallVector<char, 0>> NativeModule::emitObjectWithoutWeights() {
  return emitCode(/*assembly=*/false);
}

} // namespace gcomp
