//===- Scalars.h - Scalar functions over runs of elements -------*- C++ -*-===//

#ifndef GCOMP_LIB_DIALECT_EVALUATOR_SCALARS_H
#define GCOMP_LIB_DIALECT_EVALUATOR_SCALARS_H

#include "gcomp/Dialect/Graph/GraphDialect.h"

namespace gcomp::graph {

/// An element type, in a form that is cheap to branch on.
struct Format {
  enum Kind : uint8_t { F16, BF16, F32, F64, Signed, Unsigned, Bool };

  explicit Format(mlir::Type element);

  Kind kind = Unsigned;
  int64_t bytes;
};

/// Elements that lie side by side, or one that is `repeated`.
struct Run {
  const char *data = nullptr;
  bool repeated = false;
};

/// Writes `count` results of a unary or binary `op` on elements of `format`.
/// `out` may be an operand. Gives false for an integer division by zero.
bool applyScalar(ScalarOp op, Format format, char *out, Run a, Run b,
                 int64_t count);

/// Writes `count` elements converted as by `cast`.
void convertScalars(Format to, char *out, Format from, const char *in,
                    int64_t count);

} // namespace gcomp::graph

#endif // GCOMP_LIB_DIALECT_EVALUATOR_SCALARS_H
