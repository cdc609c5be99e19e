//===- BackendReport.cpp - What LLVM's back end has to say ----------------===//

#include "BackendReport.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace gcomp {

/// A call may use 64 KiB of stack. The rest is for the runtime and for libm.
static constexpr uint64_t maxStackBytes = uint64_t{56} << 10;

BackendReport &BackendReport::install(Module &module) {
  for (Function &function : module)
    if (!function.isDeclaration())
      function.addFnAttr("warn-stack-size", "0");
  auto owned = std::make_unique<BackendReport>();
  BackendReport &report = *owned;
  module.getContext().setDiagnosticHandler(std::move(owned));
  return report;
}

bool BackendReport::handleDiagnostics(const DiagnosticInfo &info) {
  if (const auto *stack = dyn_cast<DiagnosticInfoStackSize>(&info)) {
    frameBytes[&stack->getFunction()] = stack->getStackSize();
  } else if (info.getSeverity() == DS_Error && firstError.empty()) {
    raw_string_ostream os(firstError);
    DiagnosticPrinterRawOStream printer(os);
    info.print(printer);
  }
  return true;
}

uint64_t BackendReport::getStackBytes(const Function &function) {
  if (auto [known, isNew] = stackBytes.try_emplace(&function); !isNew)
    return known->second;
  // Any mention counts as a call, since kernels are launched by address.
  uint64_t deepest = 0;
  for (const Instruction &instruction : instructions(function))
    for (const Value *operand : instruction.operand_values())
      if (const auto *callee = dyn_cast<Function>(operand))
        deepest = std::max(deepest, getStackBytes(*callee));
  return stackBytes[&function] = frameBytes.lookup(&function) + deepest;
}

Error BackendReport::check(const Module &module) {
  if (!firstError.empty())
    return createStringError("LLVM cannot generate code: " + firstError);
  for (const Function &function : module)
    if (uint64_t bytes = getStackBytes(function); bytes > maxStackBytes)
      return createStringError(
          formatv("'{0}' would need {1} bytes of stack, and the limit is {2}; "
                  "try a lower --unroll-budget or --no-fusion",
                  function.getName(), bytes, maxStackBytes));
  return Error::success();
}

} // namespace gcomp
