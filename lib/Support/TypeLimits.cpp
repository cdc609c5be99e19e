//===- TypeLimits.cpp - Bounds nested types -------------------------------===//

#include "gcomp/Support/TypeLimits.h"

#include "gcomp/Support/Limits.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Diagnostics.h"

using namespace mlir;

namespace gcomp {

TypeLimits::Extent TypeLimits::measure(Type type) {
  if (!isa<TupleType, FunctionType>(type))
    return {};
  if (auto found = known.find(type); found != known.end())
    return found->second;
  Extent extent{1, 1};
  type.walkImmediateSubElements(
      [](Attribute) {},
      [&](Type part) {
        Extent inner = measure(part);
        extent.depth = std::max(extent.depth, inner.depth + 1);
        extent.parts =
            std::min(extent.parts + inner.parts, limits::maxTypeParts + 1);
      });
  return known[type] = extent;
}

LogicalResult TypeLimits::check(Type type, Location loc) {
  Extent extent = measure(type);
  if (extent.depth > limits::maxTypeDepth)
    return emitError(loc) << "a type nests deeper than the limit of "
                          << limits::maxTypeDepth;
  if (extent.parts > limits::maxTypeParts)
    return emitError(loc) << "a type has more parts than the limit of "
                          << limits::maxTypeParts;
  return success();
}

} // namespace gcomp
