//===- GradientRequest.h - A derivative of an entry -------------*- C++ -*-===//

#ifndef GCOMP_DIALECT_GRAPH_GRADIENTREQUEST_H
#define GCOMP_DIALECT_GRAPH_GRADIENTREQUEST_H

#include <string>

namespace gcomp {

/// One --grad or --jacobian, resolved for one entry.
struct GradientRequest {
  /// Positions among the entry's results and arguments; both hold floats.
  unsigned output = 0, input = 0;
  bool jacobian = false;
  /// `dOUT_dIN` or `jOUT_dIN`.
  std::string name;
};

} // namespace gcomp

#endif // GCOMP_DIALECT_GRAPH_GRADIENTREQUEST_H
