//===- Passes.h - The passes of code generation -----------------*- C++ -*-===//

#ifndef GCOMP_CODEGEN_PASSES_H
#define GCOMP_CODEGEN_PASSES_H

#include "gcomp/Codegen/Isa.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace gcomp {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "gcomp/Codegen/Passes.h.inc"

} // namespace gcomp

#endif // GCOMP_CODEGEN_PASSES_H
