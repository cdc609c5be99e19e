//===- ByteProducts.cpp - Exact sums of products of bytes -----------------===//

#include "ByteProducts.h"

#include "gcomp/Dialect/Graph/Quantize.h"

using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

static bool cannotSaturate(int64_t bound) {
  return bound > 0 && bound * 2 * UINT8_MAX <= INT16_MAX;
}

/// -128 has no negative.
static bool canMoveSigns(const Machine &machine, int64_t bound) {
  return !machine.applySign.empty() && bound > 0 && bound <= INT8_MAX;
}

bool multipliesBytes(ContractionOp product) {
  return product.getGroup() == bytesPerWord &&
         isByte(elementOf(product.getLeft()));
}

ByteMethod chooseByteMethod(ContractionOp product, const Machine &machine) {
  bool isLeftUnsigned = isUnsigned(elementOf(product.getLeft()));
  int64_t bound = product.getPanels()->getBound();
  if (!machine.mixesSigns) {
    if (isLeftUnsigned || machine.byteDot.empty())
      return ByteMethod::Halves;
    // With one row, half of each matrix would be idle.
    return !machine.byteMatrices.empty() && product.getM() > 1
               ? ByteMethod::Matrices
               : ByteMethod::Dot;
  }
  if (isLeftUnsigned == isUnsigned(elementOf(product.getRight())))
    return canMoveSigns(machine, bound) ? ByteMethod::Signs
                                        : ByteMethod::Halves;
  if (!machine.byteDot.empty())
    return ByteMethod::Dot;
  if (machine.saturatingMultiply.empty())
    return ByteMethod::Halves;
  if (product.getNibbles() || cannotSaturate(bound))
    return ByteMethod::Saturating;
  return isLeftUnsigned ? ByteMethod::Checked : ByteMethod::Halves;
}

bool prefersUnsignedLeft(const Machine &machine, int64_t bound,
                         bool isMostlySmall) {
  return machine.mixesSigns &&
         (!machine.byteDot.empty() || cannotSaturate(bound) || isMostlySmall ||
          !canMoveSigns(machine, bound));
}

} // namespace gcomp
