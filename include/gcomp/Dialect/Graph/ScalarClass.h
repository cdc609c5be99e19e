//===- ScalarClass.h - The kinds of scalar function -------------*- C++ -*-===//

#ifndef GCOMP_DIALECT_GRAPH_SCALARCLASS_H
#define GCOMP_DIALECT_GRAPH_SCALARCLASS_H

#include "gcomp/Dialect/Graph/GraphDialect.h"

namespace gcomp::graph {

enum class ScalarClass : uint8_t {
  Arithmetic, ///< On numbers.
  Extreme,    ///< Gives one of two elements, by their order.
  Comparison, ///< Gives a `bool`.
  Logic,      ///< On booleans or the bits of integers.
  Shift,      ///< On integers.
  Rounded,    ///< On floats, with the exact result rounded once.
  Elementary, ///< On floats, approximated by a series.
  Selection,
  Conversion,
};

/// The order of ScalarOp means nothing; this says what its cases have in
/// common.
ScalarClass classOf(ScalarOp op);

inline bool isComparison(ScalarOp op) {
  return classOf(op) == ScalarClass::Comparison;
}

} // namespace gcomp::graph

#endif // GCOMP_DIALECT_GRAPH_SCALARCLASS_H
