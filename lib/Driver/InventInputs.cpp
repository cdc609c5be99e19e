//===- InventInputs.cpp - Values for the inputs that were not given -------===//

#include "InventInputs.h"

#include "Invocation.h"

#include <random>

using namespace llvm;

namespace gcomp {

/// Floats are random; all else is `integer`.
static graph::HostTensor inventInput(mlir::RankedTensorType type, int integer,
                                     bool positive, std::mt19937 &random) {
  if (!graph::isFloat(type.getElementType()))
    return graph::HostTensor::splat(type, integer);
  std::vector<double> values(type.getNumElements());
  std::uniform_real_distribution<double> uniform(positive ? 0 : -1, 1);
  for (double &value : values)
    value = positive ? 1 - uniform(random) : uniform(random);
  return graph::HostTensor::ofFloats(type, values);
}

/// One is a good mask, count and divisor, but only zero is always an index.
Error inventInputs(Invocation &invocation, ArrayRef<size_t> missing,
                   bool positive) {
  std::mt19937 random; // NOLINT(bugprone-random-generator-seed): repeatable.
  int32_t status = GCOMP_OK;
  for (int integer : {1, 0}) {
    for (size_t i : missing)
      invocation.setInput(i, inventInput(invocation.getInputType(i), integer,
                                         positive, random));
    invocation.fillBuffers();
    status = invocation.call();
    if (status == GCOMP_OK || status == GCOMP_ERROR_CPU || missing.empty())
      return invocation.check(status);
  }
  return makeError(toString(invocation.check(status)) +
                   "; the inputs were made up, so give real ones with --input");
}

} // namespace gcomp
