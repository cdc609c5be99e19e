//===- Passes.h - The passes from graph ops to graph ops --------*- C++ -*-===//

#ifndef GCOMP_TRANSFORMS_PASSES_H
#define GCOMP_TRANSFORMS_PASSES_H

#include "gcomp/Transforms/ControlFlow.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace gcomp {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "gcomp/Transforms/Passes.h.inc"

} // namespace gcomp

#endif // GCOMP_TRANSFORMS_PASSES_H
