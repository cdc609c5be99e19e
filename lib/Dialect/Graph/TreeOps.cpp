//===- TreeOps.cpp - Decision trees ---------------------------------------===//

#include "gcomp/Dialect/Graph/TreeOps.h"

#include "ShapeRule.h"

#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "gcomp/Dialect/Graph/TreeOps.cpp.inc"

using namespace mlir;

namespace gcomp::graph {

/// Columns and nodes then fit 32 bits, with room for what lowering adds.
constexpr int64_t maxTreeIndex = int64_t{1} << 29;

/// Checks that there are `size` values below `end`. Those of a list that
/// `leadsOn` are above their own position, and the others not negative.
static LogicalResult checkIndices(const ShapeRule &rule, StringRef name,
                                  ArrayRef<int64_t> values, int64_t size,
                                  int64_t end, bool leadsOn = false) {
  if (std::ssize(values) != size)
    return rule.fail("expects ", size, " entries in '", name, "', found ",
                     values.size());
  for (int64_t i = 0; i < size; ++i)
    if (int64_t lowest = leadsOn ? i + 1 : 0;
        values[i] < lowest || values[i] >= end)
      return rule.fail("expects entry ", i, " of '", name, "' from ", lowest,
                       " to ", end - 1, ", found ", values[i]);
  return success();
}

static LogicalResult checkOperands(const ShapeRule &rule, Value x,
                                   Value thresholds, Value leaves) {
  if (failed(rule.checkSameElement(x, thresholds)) ||
      failed(rule.checkSameElement(x, leaves)))
    return failure();
  if (!elementOf(x).isF32() && !elementOf(x).isF64())
    return rule.fail("expects f32 or f64, found ", describe(x));
  if (rankOf(x) != 2 || rankOf(thresholds) != 1 || rankOf(leaves) != 2)
    return rule.fail("expects a matrix, a vector and a matrix, found ",
                     describe(x), ", ", describe(thresholds), " and ",
                     describe(leaves));
  if (std::max(shapeOf(x)[1], countOf(thresholds) + shapeOf(leaves)[0]) >
      maxTreeIndex)
    return rule.fail("expects at most ", maxTreeIndex, " columns or nodes");
  return success();
}

GCOMP_SHAPE_RULE(TreeEnsembleOp) {
  Value x = op.getX();
  Value leaves = op.getLeaves();
  if (failed(checkOperands(rule, x, op.getThresholds(), leaves)))
    return failure();
  int64_t branches = countOf(op.getThresholds());
  int64_t nodes = branches + shapeOf(leaves)[0];
  int64_t trees = std::ssize(op.getRoots());
  std::optional<ArrayRef<int64_t>> missing = op.getMissingLeft();
  if (failed(checkIndices(rule, "roots", op.getRoots(), trees, nodes)) ||
      failed(checkIndices(rule, "features", op.getFeatures(), branches,
                          shapeOf(x)[1])) ||
      failed(checkIndices(rule, "left", op.getLeft(), branches, nodes, true)) ||
      failed(
          checkIndices(rule, "right", op.getRight(), branches, nodes, true)) ||
      (missing &&
       failed(checkIndices(rule, "missing_left", *missing, branches, 2))))
    return failure();
  int64_t groups = op.getGroups();
  if (trees == 0 || groups < 1 || trees % groups != 0)
    return rule.fail("expects one or more roots for each of ", groups,
                     " equal groups, found ", trees);
  if (!llvm::is_contained({"add", "max", "min"}, op.getReduction()))
    return rule.fail("expects add, max or min in 'reduction', found '",
                     op.getReduction(), "'");
  int64_t width =
      llvm::SaturatingMultiply<uint64_t>(groups, shapeOf(leaves)[1]);
  return rule.yield({sizesOf(x)[0], width}, elementOf(x));
}

} // namespace gcomp::graph
