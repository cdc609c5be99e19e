//===- Layout.cpp - Where a tensor's elements really lie ------------------===//

#include "Layout.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

static Shape pick(ArrayRef<int64_t> values, ArrayRef<int64_t> positions) {
  Shape picked;
  for (int64_t position : positions)
    picked.push_back(values[position]);
  return picked;
}

static Shape invert(ArrayRef<int64_t> perm) {
  Shape inverse(perm.size());
  for (auto [i, target] : llvm::enumerate(perm))
    inverse[target] = static_cast<int64_t>(i);
  return inverse;
}

static int64_t positionOf(ArrayRef<int64_t> order, int64_t digit) {
  return llvm::find(order, digit) - order.begin();
}

static void removeDigit(Shape &sizes, Shape &order, int64_t digit) {
  sizes.erase(sizes.begin() + digit);
  llvm::erase(order, digit);
  for (int64_t &other : order)
    other -= other > digit ? 1 : 0;
}

static void insertDigit(Shape &sizes, Shape &order, int64_t digit, int64_t size,
                        int64_t position) {
  sizes.insert(sizes.begin() + digit, size);
  for (int64_t &other : order)
    other += other >= digit ? 1 : 0;
  order.insert(order.begin() + position, digit);
}

/// `layout` with the fewest digits.
static TensorLayout normalize(TensorLayout layout) {
  auto &[base, sizes, order] = layout;
  for (int64_t digit = std::ssize(sizes) - 1; digit >= 0; --digit)
    if (sizes[digit] == 1)
      removeDigit(sizes, order, digit);
  for (int64_t digit = std::ssize(sizes) - 1; digit > 0; --digit) {
    if (positionOf(order, digit) == positionOf(order, digit - 1) + 1) {
      sizes[digit - 1] *= sizes[digit];
      removeDigit(sizes, order, digit);
    }
  }
  return layout;
}

/// Splits digits so that none straddles two axes. Axes of size 1 get none.
static std::optional<LayoutFrame> refine(const TensorLayout &layout,
                                         ArrayRef<int64_t> shape) {
  LayoutFrame frame = {layout.sizes, {}, layout.order};
  for (auto [axis, size] : llvm::enumerate(shape)) {
    for (int64_t left = size; left > 1;) {
      int64_t digit = std::ssize(frame.axes);
      int64_t radix = frame.sizes[digit];
      if (std::max(radix, left) % std::min(radix, left) != 0)
        return std::nullopt;
      if (radix > left) {
        frame.sizes[digit] = left;
        insertDigit(frame.sizes, frame.order, digit + 1, radix / left,
                    positionOf(frame.order, digit) + 1);
      }
      left /= frame.sizes[digit];
      frame.axes.push_back(static_cast<int64_t>(axis));
    }
  }
  if (std::ssize(frame.sizes) + llvm::count(shape, 1) > maxRank)
    return std::nullopt;
  return frame;
}

TensorLayout TensorLayout::plain(Value tensor) {
  return normalize({tensor, {countOf(tensor)}, {0}});
}

TensorLayout TensorLayout::permuted(Value base, ArrayRef<int64_t> order) {
  return normalize({base, pick(shapeOf(base), invert(order)), Shape(order)});
}

std::optional<TensorLayout>
TensorLayout::transposed(ArrayRef<int64_t> shape,
                         ArrayRef<int64_t> perm) const {
  std::optional<LayoutFrame> frame = refine(*this, shape);
  if (!frame)
    return std::nullopt;
  Shape digits;
  for (int64_t axis : perm)
    for (auto [digit, owner] : llvm::enumerate(frame->axes))
      if (owner == axis)
        digits.push_back(static_cast<int64_t>(digit));
  return normalize(
      {base, pick(frame->sizes, digits), pick(invert(digits), frame->order)});
}

Value TensorLayout::build(GraphBuilder &b, ArrayRef<int64_t> shape) const {
  if (isPlain())
    return b.reshape(base, shape);
  // With the axes of `shape` where it can, which most often needs no reshape.
  LayoutFrame frame =
      LayoutFrame::of(*this, shape, {}).value_or(LayoutFrame{sizes, {}, order});
  Value stored = b.reshape(base, pick(frame.sizes, frame.order));
  return b.reshape(b.transpose(stored, invert(frame.order)), shape);
}

/// Gives an axis of size 1 a digit. It follows the axis before it, unless that
/// is stored last, as channels are, and so should stay there.
static void placeUnitAxis(LayoutFrame &frame, int64_t axis) {
  int64_t digit = llvm::lower_bound(frame.axes, axis) - frame.axes.begin();
  int64_t count = std::ssize(frame.order);
  int64_t position = digit == 0 ? 0 : positionOf(frame.order, digit - 1) + 1;
  if (position == count && count > 0)
    position = digit < count ? positionOf(frame.order, digit) : count - 1;
  insertDigit(frame.sizes, frame.order, digit, 1, position);
  frame.axes.insert(frame.axes.begin() + digit, axis);
}

std::optional<LayoutFrame> LayoutFrame::of(const TensorLayout &layout,
                                           ArrayRef<int64_t> shape,
                                           ArrayRef<int64_t> wholeAxes) {
  std::optional<LayoutFrame> frame = refine(layout, shape);
  if (!frame)
    return std::nullopt;
  auto &[sizes, axes, order] = *frame;
  // The digits of a whole axis gather at the one that is stored last.
  for (int64_t digit = std::ssize(axes) - 1; digit > 0; --digit) {
    if (axes[digit] != axes[digit - 1] ||
        !llvm::is_contained(wholeAxes, axes[digit]))
      continue;
    sizes[digit] = sizes[digit - 1] = sizes[digit] * sizes[digit - 1];
    bool isLater = positionOf(order, digit) > positionOf(order, digit - 1);
    removeDigit(sizes, order, isLater ? digit - 1 : digit);
    axes.erase(axes.begin() + digit);
  }
  for (auto [axis, size] : llvm::enumerate(shape))
    if (size == 1)
      placeUnitAxis(*frame, static_cast<int64_t>(axis));
  return frame;
}

Shape LayoutFrame::split(ArrayRef<int64_t> shape) const {
  int64_t missing = axes.back() + 1 - std::ssize(shape);
  Shape digits;
  for (auto [radix, axis] : llvm::zip(sizes, axes)) {
    int64_t size = axis < missing ? 1 : shape[axis - missing];
    digits.push_back(size == 1 || llvm::count(axes, axis) == 1 ? size : radix);
  }
  return digits;
}

Shape LayoutFrame::arrange(ArrayRef<int64_t> shape) const {
  return pick(split(shape), order);
}

Shape LayoutFrame::spread(ArrayRef<int64_t> values) const {
  return pick(values, pick(axes, order));
}

Shape LayoutFrame::locate(ArrayRef<int64_t> opAxes) const {
  Shape found;
  for (auto [position, digit] : llvm::enumerate(order))
    if (llvm::is_contained(opAxes, axes[digit]))
      found.push_back(static_cast<int64_t>(position));
  return found;
}

} // namespace gcomp
