//===- Variants.cpp - One module with the code for several CPUs -----------===//

#include "Variants.h"

#include "Architecture/Architecture.h"
#include "gcomp/Target/CNames.h"

#include "mlir/IR/OperationSupport.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"

using namespace llvm;

namespace gcomp {

namespace {
struct Translation {
  Variant variant;
  int64_t vectorBytes;
  mlir::ModuleOp program;
  std::unique_ptr<Module> module;
};
} // namespace

/// The baseline plus the chosen features, rather than the CPU by name: that
/// would enable extensions which the run-time check does not know.
static void setKernelTarget(Function &function, const Cpu &cpu,
                            const Target &target) {
  StringRef baseline = target.getBaseline().name;
  function.addFnAttr("target-cpu", baseline);
  function.addFnAttr("target-features",
                     target.getArchitecture().formatFeatures(cpu.features));
  // As a tuning, "x86-64" means the processors of 2003.
  function.addFnAttr("tune-cpu", cpu.name == baseline ? "generic" : cpu.name);
  if (cpu.machine.vectorBytes == 64) {
    function.addFnAttr("min-legal-vector-width", "512");
    function.addFnAttr("prefer-vector-width", "512");
  }
}

static Expected<Translation> translate(mlir::ModuleOp program, Cpu cpu,
                                       const Target &target, Module &into) {
  // Translation derives the alignment of loads and stores from the layout.
  program->setAttr(
      "llvm.data_layout",
      mlir::StringAttr::get(program.getContext(), into.getDataLayoutStr()));
  std::unique_ptr<Module> module =
      mlir::translateModuleToLLVMIR(program, into.getContext(), into.getName());
  if (!module)
    return createStringError("the program does not translate to LLVM IR");
  module->setTargetTriple(into.getTargetTriple());

  const Architecture &architecture = target.getArchitecture();
  architecture.dropUnusedFeatures(cpu.features, *module);
  for (Function &function : module->getFunctionDefs())
    setKernelTarget(function, cpu, target);
  APInt needs = architecture.encodeFeatures(cpu.features) &
                ~architecture.encodeFeatures(target.getBaseline().features);
  return Translation{
      {cpu.name, needs}, cpu.machine.vectorBytes, program, std::move(module)};
}

/// Whether `better` gains nothing over `lesser`, which runs wherever it does.
static bool isRedundant(const Translation &better, const Translation &lesser,
                        const Target &target) {
  if (better.variant.needs == lesser.variant.needs)
    return true;
  // From the same program, LLVM gains little by more features at one width. A
  // CPU that was asked for by name still gets that.
  return target.isPortable() && better.vectorBytes == lesser.vectorBytes &&
         lesser.variant.needs.isSubsetOf(better.variant.needs) &&
         mlir::OperationEquivalence::isRegionEquivalentTo(
             &better.program->getRegion(0), &lesser.program->getRegion(0),
             mlir::OperationEquivalence::IgnoreLocations);
}

static std::string getNameIn(const Variant &variant, StringRef name) {
  return (replaceNonIdentifierCharacters(variant.cpu) + "." + name).str();
}

/// Defines `name` as a call of the chosen variant's function of that name.
static void addDispatcher(Module &module, StringRef name,
                          ArrayRef<Variant> variants) {
  LLVMContext &context = module.getContext();
  FunctionType *type =
      module.getFunction(getNameIn(variants.back(), name))->getFunctionType();
  Function *function =
      Function::Create(type, GlobalValue::ExternalLinkage, name, module);
  SmallVector<Value *> arguments(make_pointer_range(function->args()));
  IRBuilder<> builder(BasicBlock::Create(context, "", function));
  Value *choice = builder.CreateCall(
      module.getOrInsertFunction(chooseCpuSymbol, builder.getInt32Ty()));
  for (auto [position, variant] : enumerate(variants)) {
    BasicBlock *next = nullptr;
    if (&variant != &variants.back()) {
      auto *chosen = BasicBlock::Create(context, "", function);
      next = BasicBlock::Create(context, "", function);
      builder.CreateCondBr(
          builder.CreateICmpEQ(choice, builder.getInt32(position)), chosen,
          next);
      builder.SetInsertPoint(chosen);
    }
    Function *callee = module.getFunction(getNameIn(variant, name));
    callee->addFnAttr(Attribute::NoInline);
    builder.CreateRet(builder.CreateCall(callee, arguments));
    if (next)
      builder.SetInsertPoint(next);
  }
}

Expected<std::vector<Variant>> addVariants(Module &module,
                                           ArrayRef<mlir::ModuleOp> programs,
                                           const Target &target) {
  std::vector<Translation> kept;
  for (auto [program, cpu] : zip_equal(programs, target.getCpus())) {
    Expected<Translation> next = translate(program, cpu, target, module);
    if (!next)
      return next.takeError();
    if (none_of(kept, [&](const Translation &lesser) {
          return isRedundant(*next, lesser, target);
        }))
      kept.push_back(std::move(*next));
  }

  std::vector<Variant> variants;
  std::vector<std::string> entries;
  for (Translation &translation : reverse(kept)) {
    for (Function &function : translation.module->getFunctionDefs()) {
      if (kept.size() == 1)
        break;
      if (function.hasExternalLinkage() && variants.empty())
        entries.push_back(function.getName().str());
      function.setName(getNameIn(translation.variant, function.getName()));
    }
    if (Linker::linkModules(module, std::move(translation.module)))
      return createStringError("the code for the CPUs does not link");
    variants.push_back(translation.variant);
  }
  for (const std::string &entry : entries)
    addDispatcher(module, entry, variants);
  return variants;
}

} // namespace gcomp
