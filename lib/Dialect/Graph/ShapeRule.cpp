//===- ShapeRule.cpp - What the ops' shape rules share --------------------===//

#include "ShapeRule.h"

#include "gcomp/Dialect/Graph/ScalarClass.h"

using namespace mlir;

namespace gcomp::graph {

LogicalResult ShapeRule::yield(ArrayRef<Size> sizes, Type element) const {
  if (!isValidShape(boundsOf(sizes)))
    return fail("would have the shape ", formatSizes(sizes),
                "; sizes cannot be negative, and the limits are ", maxRank,
                " axes and ", maxElements, " elements");
  results.push_back(getTensorType(sizes, element));
  return success();
}

LogicalResult ShapeRule::checkSameElement(Value a, Value b) const {
  if (elementOf(a) == elementOf(b))
    return success();
  return fail("expects one element type, found ", describe(a), " and ",
              describe(b), "; add a cast");
}

LogicalResult ShapeRule::checkDomain(ScalarOp op, Value x) const {
  Type element = elementOf(x);
  auto require = [&](bool holds, StringRef what) {
    return holds ? success() : fail("expects ", what, ", found ", describe(x));
  };
  switch (classOf(op)) {
  case ScalarClass::Extreme:
  case ScalarClass::Comparison:
  case ScalarClass::Selection:
    return success();
  case ScalarClass::Conversion:
    return require(op == ScalarOp::Cast || !isBool(element), "numbers");
  case ScalarClass::Arithmetic:
    return require(!isBool(element), "numbers");
  case ScalarClass::Logic:
    return require(!isFloat(element), "booleans or integers");
  case ScalarClass::Shift:
    return require(isInteger(element), "integers");
  case ScalarClass::Rounded:
  case ScalarClass::Elementary:
    return require(isFloat(element), "floating-point numbers");
  }
  llvm_unreachable("not a class of scalar ops");
}

LogicalResult ShapeRule::checkAxis(int64_t axis, Value x) const {
  if (axis >= -rankOf(x) && axis < rankOf(x))
    return success();
  return fail("names axis ", axis, ", but ", describe(x), " has rank ",
              rankOf(x));
}

LogicalResult ShapeRule::checkAxes(ArrayRef<int64_t> axes, Value x) const {
  for (int64_t axis : axes)
    if (failed(checkAxis(axis, x)))
      return failure();
  SmallVector<int64_t> sorted = resolveAxes(axes, rankOf(x));
  if (llvm::adjacent_find(sorted) != sorted.end())
    return fail("names an axis twice in ", formatShape(axes));
  return success();
}

LogicalResult ShapeRule::checkList(StringRef name, ArrayRef<int64_t> values,
                                   int64_t size, int64_t lowest) const {
  return checkSizes(name, toSizes(values), size, lowest);
}

LogicalResult ShapeRule::checkSizes(StringRef name, ArrayRef<Size> values,
                                    int64_t size, int64_t lowest) const {
  if (std::ssize(values) != size)
    return fail("expects ", size, " entries in '", name, "', found ",
                formatSizes(values));
  for (int64_t value : boundsOf(values))
    if (value < lowest || value > maxElements)
      return fail("expects entries from ", lowest, " to ", maxElements, " in '",
                  name, "', found ", formatSizes(values));
  return success();
}

} // namespace gcomp::graph
