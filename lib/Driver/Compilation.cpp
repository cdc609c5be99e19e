//===- Compilation.cpp - One model on its way through the stages ----------===//

#include "Compilation.h"

#include "Diagnostics.h"
#include "gcomp/Driver/OutputFiles.h"
#include "gcomp/Support/Limits.h"
#include "gcomp/Support/Locations.h"
#include "gcomp/Support/Remarks.h"
#include "gcomp/Target/AddressSpace.h"
#include "gcomp/Target/CNames.h"
#include "gcomp/Transforms/Derivatives.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;
using llvm::Error;
using llvm::Expected;

namespace gcomp {

/// What --print-after takes besides passes.
static constexpr StringLiteral importStep = "import", everyStep = "all";

static OpPrintingFlags getDumpFlags() {
  // Enough to read shapes and small tables by, but not the weights.
  constexpr int64_t maxElements = 64;
  return OpPrintingFlags()
      .elideLargeElementsAttrs(maxElements)
      .elideLargeResourceString(0);
}

Compilation::Compilation(CompileOptions given)
    : options(std::move(given)), progress(options.printAfter.empty()) {
  timing.setEnabled(options.timePasses);
  totalTime = timing.getRootScope();

  DialectRegistry registry;
  registerAllDialects(registry);
  registerTranslations(registry);
  context.appendDialectRegistry(registry);
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
    noteEntry(diagnostic);
    progress.interrupt([&] { printDiagnostic(diagnostic, options.input); });
  });
  if (options.remarks)
    enableRemarks(context);
}

TimingScope Compilation::startStep(StringRef name) {
  progress.setStage(name);
  return totalTime.nest(name);
}

bool Compilation::printsAfter(StringRef pass) const {
  return llvm::is_contained(options.printAfter, pass) ||
         llvm::is_contained(options.printAfter, everyStep);
}

Error Compilation::open() {
  if (options.name.empty())
    options.name = "model";
  if (options.name != makeIdentifier(options.name))
    return usageError("--name must be a C identifier, such as '" +
                      makeIdentifier(options.name) + "'; found '" +
                      options.name + "'");
  if (Error error = Target::select(options.target, options.cpu, options.compact)
                        .moveInto(target))
    return usageError(toString(std::move(error)));
  registerAllPasses();
  for (const std::string &pass : options.printAfter)
    if (pass != importStep && pass != everyStep && !PassInfo::lookup(pass))
      return usageError("--print-after: there is no pass '" + pass +
                        "'; expected 'import', 'all', or a pass that "
                        "--print-after all shows, such as 'fusion'");

  TimingScope step = startStep("reading");
  return checkInputsUnchanged(
      Model::open(&context, options.input, options.allowOutsideWeights)
          .moveInto(model));
}

Error Compilation::import(bool keepNames, ArrayRef<InputExample> examples) {
  TimingScope step = startStep("importing");
  LoadOptions load;
  load.dims = options.dims;
  load.shapes = options.shapes;
  load.bounds = options.bounds;
  load.lasts = options.lasts;
  load.constants = options.constants;
  load.outputs = options.outputs;
  load.entries = options.entries;
  load.states = options.states;
  load.grads = options.grads;
  load.jacobians = options.jacobians;
  load.training = options.training;
  load.appendGradients = appendDerivatives;
  load.keepNames = keepNames;
  load.examples = examples;
  if (Error error = checkInputsUnchanged(model->load(load).moveInto(module)))
    return error;
  if (afterImport)
    afterImport(*module);
  interface = Interface::of(*module, options.name);
  for (const Interface::Entry &entry : interface.entries) {
    if (std::cmp_less_equal(entry.buffers.size(), limits::maxBuffers))
      continue;
    module->lookupSymbol(entry.name)->emitError()
        << "'" << entry.name << "' has " << entry.buffers.size()
        << " inputs and outputs, and the limit is " << limits::maxBuffers
        << "; join some with 'concat', or keep fewer with --output";
    return reportedError();
  }
  if (printsAfter(importStep)) {
    llvm::errs() << "// -----// IR Dump After import //----- //\n";
    module->print(llvm::errs(), getDumpFlags());
    llvm::errs() << "\n";
  }
  return Error::success();
}

Error Compilation::runStage(Stage stage, ModuleOp on, const Machine &machine,
                            TimingScope &step) {
  PassManager passes(&context);
  passes.enableVerifier(options.verify);
  if (!options.printAfter.empty())
    passes.enableIRPrinting(
        /*shouldPrintBeforePass=*/nullptr,
        [&](Pass *pass, Operation *) {
          return printsAfter(pass->getArgument());
        },
        /*printModuleScope=*/false, /*printAfterOnlyOnChange=*/false,
        /*printAfterOnlyOnFailure=*/false, llvm::errs(), getDumpFlags());
  passes.enableTiming(step);
  addStagePasses(passes, stage, options, machine);
  if (failed(passes.run(on)) ||
      (stage == Stage::Kernels && failed(checkTensorsFit(on, target))))
    return reportedError();
  return Error::success();
}

void Compilation::splitIntoVariants() {
  variants = {*module};
  if (target.getCpus().size() == 1)
    return;
  while (variants.size() < target.getCpus().size())
    variants.push_back(module->clone());
  module = ModuleOp::create(module.release().getLoc());
  for (ModuleOp variant : variants)
    module->push_back(variant);
}

Error Compilation::runStages(Stage last) {
  constexpr StringLiteral names[] = {"transforming the graph",
                                     "forming kernels", "emitting kernels"};
  for (; stagesDone <= static_cast<int>(last); ++stagesDone) {
    TimingScope step = startStep(names[stagesDone]);
    auto stage = static_cast<Stage>(stagesDone);
    if (stage == Stage::Kernels)
      splitIntoVariants();
    for (auto [i, cpu] : llvm::enumerate(target.getCpus())) {
      if (i > 0 && variants.empty())
        break;
      if (i > 0 && stage == Stage::Emit)
        handOnProgramLayout(variants[i - 1], variants[i]);
      // What all variants share is shaped for the best of them.
      if (Error error = variants.empty()
                            ? runStage(stage, *module,
                                       target.getCpus().back().machine, step)
                            : runStage(stage, variants[i], cpu.machine, step))
        return error;
    }
  }
  return Error::success();
}

Expected<NativeModule> Compilation::lower() {
  if (Error error = runStages(Stage::Emit))
    return error;
  TimingScope step = startStep("translating to LLVM");
  Expected<NativeModule> native =
      NativeModule::translate(variants, takeProgramLayout(variants.back()),
                              interface, target, options.optimize);
  if (!native)
    return native;
  variants.clear();
  module = nullptr;
  step.stop();
  TimingScope next = startStep("optimising");
  native->runPasses();
  return native;
}

Error Compilation::checkInputsUnchanged(Error result) const {
  Error changed = watch.check();
  if (!changed)
    return result;
  consumeError(std::move(result));
  return changed;
}

Error Compilation::checkIsNoInput(StringRef path) const {
  auto isPath = [&](StringRef input) { return isSameFile(path, input); };
  if (isPath(options.input) || llvm::any_of(model->getFilesRead(), isPath))
    return usageError("'" + path +
                      "' is an input, and will not be overwritten; choose "
                      "another name for the output");
  return Error::success();
}

} // namespace gcomp
