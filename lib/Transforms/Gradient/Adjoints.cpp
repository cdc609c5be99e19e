//===- Adjoints.cpp - The gradients of a backward pass so far -------------===//

#include "Adjoints.h"

#include "gcomp/Dialect/Graph/ElementwiseOps.h"

#include <map>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

using PlacedBlock = std::pair<Shape, Value>;

static bool isZero(Value value) { return getSplatValue(value) == 0; }

std::optional<Masked> Masked::match(Value gradient) {
  auto select = gradient.getDefiningOp<SelectOp>();
  if (!select || isZero(select.getA()) == isZero(select.getB()))
    return std::nullopt;
  bool keptIfTrue = isZero(select.getB());
  return Masked{select.getCond(), select->getOperand(keptIfTrue ? 1 : 2),
                keptIfTrue};
}

static Value accumulate(GraphBuilder &b, Value sum, Value term,
                        size_t masks = 0) {
  if (!sum)
    return term;
  std::optional<Masked> first = Masked::match(sum);
  std::optional<Masked> second = Masked::match(term);
  if (masks == maxMasks || !first || !second || first->cond != second->cond ||
      first->keptIfTrue != second->keptIfTrue)
    return b.add(sum, term);
  return first->applyTo(b,
                        accumulate(b, first->value, second->value, masks + 1));
}

void Adjoints::add(Value x, function_ref<Value()> gradient) {
  if (!isActive(x))
    return;
  Value term = gradient();
  assert(builder.failed() || term.getType() == x.getType());
  Value &whole = sums[x].whole;
  whole = accumulate(builder, whole, term);
}

void Adjoints::addLater(Value x, std::function<Value()> gradient) {
  if (isActive(x))
    sums[x].later.push_back(std::move(gradient));
}

void Adjoints::addBlock(Value x, ArrayRef<int64_t> starts, Value gradient) {
  sums[x].blocks.emplace_back(starts, gradient);
}

/// The axis along which all of `blocks` are shorter than `x`, if it is the only
/// one along which any is.
static std::optional<int64_t> findSplitAxis(Value x,
                                            ArrayRef<PlacedBlock> blocks) {
  std::optional<int64_t> split;
  for (const auto &[starts, block] : blocks) {
    for (int64_t axis = 0; axis < rankOf(x); ++axis) {
      if (shapeOf(block)[axis] == shapeOf(x)[axis])
        continue;
      if (split.value_or(axis) != axis)
        return std::nullopt;
      split = axis;
    }
  }
  return split;
}

/// Joins the blocks that do not overlap along `axis`, and leaves the others.
static Value joinBlocks(GraphBuilder &b, Value x, int64_t axis,
                        std::vector<PlacedBlock> &blocks) {
  std::map<std::pair<int64_t, int64_t>, PlacedBlock> ranges;
  for (const auto &[starts, block] : std::exchange(blocks, {})) {
    PlacedBlock &same = ranges[{starts[axis], shapeOf(block)[axis]}];
    same = {starts, accumulate(b, same.second, block)};
  }
  SmallVector<Value> parts;
  int64_t end = 0;
  auto fillUpTo = [&](int64_t position) {
    Shape gap(shapeOf(x));
    gap[axis] = position - end;
    if (position > end)
      parts.push_back(b.splat(elementOf(x), gap, 0));
  };
  for (const auto &[range, placed] : ranges) {
    if (range.first < end) {
      blocks.push_back(placed);
      continue;
    }
    fillUpTo(range.first);
    parts.push_back(placed.second);
    end = range.first + range.second;
  }
  fillUpTo(shapeOf(x)[axis]);
  return b.concat(parts, axis);
}

Value Adjoints::take(Value x) {
  auto found = sums.find(x);
  if (found == sums.end())
    return nullptr;
  auto [whole, blocks, later] = std::move(found->second);
  sums.erase(found);
  for (const std::function<Value()> &gradient : later)
    whole = accumulate(builder, whole, gradient());
  if (blocks.size() > 1)
    if (std::optional<int64_t> axis = findSplitAxis(x, blocks))
      whole = accumulate(builder, whole, joinBlocks(builder, x, *axis, blocks));
  for (const auto &[starts, block] : blocks) {
    Shape high;
    for (auto [limit, start, size] :
         llvm::zip(shapeOf(x), starts, shapeOf(block)))
      high.push_back(limit - start - size);
    whole = accumulate(builder, whole, builder.pad(block, 0, starts, high));
  }
  return whole;
}

Value Adjoints::takeOrZero(Value x) {
  Value sum = take(x);
  return sum ? sum : builder.splatLike(x, 0);
}

} // namespace gcomp
