//===- ConvTranspose.cpp - conv_transpose as convolutions -----------------===//
//
// Along one axis, tap k carries input i to output i * stride + k * dilation -
// low. The outputs that are equal modulo the stride form a phase. They all use
// the same taps, so a phase is a convolution of stride 1.
//
//===----------------------------------------------------------------------===//

#include "ConvTranspose.h"

#include <numeric>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// With more phases than a 32 x 32 stride has, the ops would cost more than
/// multiplying by zeros inserted into the input does.
constexpr int64_t maxPhases = 1024;

namespace {

/// One phase along one axis.
struct Phase {
  /// The taps from `lastTap` down, `tapStep` apart; none if it is all zero.
  int64_t taps = 0, lastTap = 0, tapStep = 1;
  /// The inputs that it reads, and the window over them.
  int64_t start = 0, size = 0, low = 0, high = 0, dilation = 1;

  auto reach() const { return std::tie(taps, start, size, low, high); }
};

struct Expansion {
  Value filter(ArrayRef<Phase> chosen);
  Value convolve(ArrayRef<Phase> chosen, Value taps);
  Value interleave(SmallVector<Phase> chosen);
  void collectFilters(SmallVector<Phase> chosen, SmallVector<Value> &filters);
  Value convolveAtOnce();

  GraphBuilder &b;
  Value x;
  /// `[groups, out / groups, in / groups, window...]`.
  Value w;
  /// The phases of each axis, and the shape of one phase of the result.
  SmallVector<SmallVector<Phase>> phases;
  Shape phaseShape;
};

} // namespace

/// The phase that begins at output `first` and has `count` outputs.
static Phase findPhase(const Window &window, int64_t axis, int64_t inputs,
                       int64_t first, int64_t count) {
  int64_t stride = window.strides[axis];
  int64_t dilation = window.dilations[axis];
  int64_t shift = first + window.low[axis];
  Phase phase;
  phase.tapStep = stride / std::gcd(stride, dilation);
  phase.dilation = dilation / std::gcd(stride, dilation);
  int64_t tap = window.sizes[axis] - 1;
  while (tap >= 0 && (shift - tap * dilation) % stride != 0)
    --tap;
  if (tap < 0)
    return {};
  phase.lastTap = tap;
  phase.taps = tap / phase.tapStep + 1;
  int64_t begin = (shift - tap * dilation) / stride;
  int64_t end = begin + count + (phase.taps - 1) * phase.dilation;
  phase.start = std::max<int64_t>(begin, 0);
  phase.size = std::min(end, inputs) - phase.start;
  phase.low = phase.start - begin;
  phase.high = end - phase.start - phase.size;
  return phase.size > 0 ? phase : Phase();
}

Value Expansion::filter(ArrayRef<Phase> chosen) {
  Shape starts(3, 0);
  Shape shape(shapeOf(w).take_front(3));
  Shape steps(3, 1);
  for (const Phase &phase : chosen) {
    starts.push_back(phase.lastTap);
    shape.push_back(phase.taps);
    steps.push_back(phase.taps == 1 ? 1 : -phase.tapStep);
  }
  return b.slice(w, starts, shape, steps);
}

Value Expansion::convolve(ArrayRef<Phase> chosen, Value taps) {
  Window window;
  window.channelsLast = true;
  Shape starts(rankOf(x), 0);
  Shape shape(shapeOf(x));
  for (auto [axis, phase] : llvm::enumerate(chosen)) {
    starts[axis + 1] = phase.start;
    shape[axis + 1] = phase.size;
    window.dilations.push_back(phase.taps == 1 ? 1 : phase.dilation);
    window.low.push_back(phase.low);
    window.high.push_back(phase.high);
  }
  int64_t groups = shapeOf(w)[0];
  Shape merged(shapeOf(taps).drop_front());
  merged.front() *= groups;
  return b.conv(b.slice(x, starts, shape), b.reshape(taps, merged), window,
                groups);
}

/// The phases that begin with `chosen`, as `[batch, (position, phase)...,
/// channels]`.
Value Expansion::interleave(SmallVector<Phase> chosen) {
  size_t axis = chosen.size();
  if (axis < phases.size()) {
    SmallVector<Value> parts;
    for (const Phase &phase : phases[axis]) {
      chosen.resize(axis);
      chosen.push_back(phase);
      parts.push_back(interleave(chosen));
    }
    return b.concat(parts, static_cast<int64_t>(2 * axis + 2));
  }
  Shape shape = {phaseShape.front()};
  for (int64_t size : ArrayRef(phaseShape).slice(1, axis))
    shape.append({size, 1});
  shape.push_back(phaseShape.back());
  if (llvm::any_of(chosen, [](const Phase &phase) { return phase.taps == 0; }))
    return b.splat(elementOf(x), shape, 0);
  return b.reshape(convolve(chosen, filter(chosen)), shape);
}

void Expansion::collectFilters(SmallVector<Phase> chosen,
                               SmallVector<Value> &filters) {
  size_t axis = chosen.size();
  if (axis == phases.size())
    return filters.push_back(filter(chosen));
  for (const Phase &phase : phases[axis]) {
    chosen.resize(axis);
    chosen.push_back(phase);
    collectFilters(chosen, filters);
  }
}

/// Phases that all read the same inputs are the channels of one convolution.
Value Expansion::convolveAtOnce() {
  SmallVector<Value> filters;
  collectFilters({}, filters);
  int64_t rank = std::ssize(phases);
  SmallVector<Phase> first;
  Shape shape(ArrayRef<int64_t>(phaseShape).drop_back());
  shape.push_back(shapeOf(w)[0]);
  Shape perm = {0};
  for (int64_t axis = 0; axis < rank; ++axis) {
    first.push_back(phases[axis].front());
    shape.push_back(std::ssize(phases[axis]));
    perm.append({axis + 1, rank + axis + 2});
  }
  shape.push_back(shapeOf(w)[1]);
  perm.append({rank + 1, 2 * rank + 2});
  Value result = convolve(first, b.concat(filters, 1));
  return filters.size() == 1 ? result
                             : b.transpose(b.reshape(result, shape), perm);
}

/// Makes every stride 1 by inserting zeros into `x`.
static Value insertZeros(GraphBuilder &b, Value x, Window &window) {
  Shape none(rankOf(x), 0);
  Shape gaps = none;
  for (int64_t axis = 0; axis < window.rank(); ++axis)
    gaps[axis + 1] = std::exchange(window.strides[axis], 1) - 1;
  return b.pad(x, 0, none, none, gaps);
}

Value alignPhases(GraphBuilder &b, Value w, Window &window, int64_t groups) {
  // With few input channels, filling the vectors is not the main cost.
  if (groups != 1 || shapeOf(w)[0] < widestVector ||
      llvm::count(window.dilations, 1) != window.rank() ||
      !isValidShape(window.strides) ||
      product(window.strides) >
          widestVector / std::max<int64_t>(shapeOf(w)[1], 1))
    return w;
  Window aligned = window;
  Shape before(2, 0);
  Shape after(2, 0);
  for (auto [size, stride, low] :
       llvm::zip(aligned.sizes, aligned.strides, aligned.low)) {
    before.push_back(llvm::mod(-low, stride));
    after.push_back(llvm::mod(-size - before.back(), stride));
    low += before.back();
    size += before.back() + after.back();
  }
  if (!isValidShape(aligned.sizes) ||
      product(aligned.sizes) > 2 * product(window.sizes))
    return w;
  window = aligned;
  return b.pad(w, 0, before, after);
}

Value expandConvTranspose(GraphBuilder &b, Value x, Value w,
                          const Window &geometry, int64_t groups,
                          ArrayRef<int64_t> shape) {
  if (countOf(x) == 0 || product(shape) == 0)
    return b.splat(elementOf(x), shape, 0);
  Window window = geometry;
  auto phasesAlong = [&](int64_t axis) {
    return std::min(window.strides[axis], shape[axis + 1]);
  };
  int64_t total = 1;
  for (int64_t axis = 0; axis < window.rank(); ++axis)
    total *= phasesAlong(axis);
  if (total > maxPhases)
    x = insertZeros(b, x, window);

  Shape split = {groups, shapeOf(w)[0] / groups};
  llvm::append_range(split, shapeOf(w).drop_front());
  auto perm = llvm::to_vector(llvm::seq<int64_t>(std::ssize(split)));
  std::swap(perm[1], perm[2]);
  Expansion expansion = {
      b, x, b.transpose(b.reshape(w, split), perm), {}, Shape(shape)};
  if (b.failed())
    return x;

  Shape rounded(shape);
  bool isUniform = true;
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    int64_t count = llvm::divideCeilSigned(shape[axis + 1], phasesAlong(axis));
    expansion.phaseShape[axis + 1] = count;
    rounded[axis + 1] = count * phasesAlong(axis);
    SmallVector<Phase> &phases = expansion.phases.emplace_back();
    for (int64_t first = 0; first < phasesAlong(axis); ++first) {
      phases.push_back(
          findPhase(window, axis, shapeOf(x)[axis + 1], first, count));
      isUniform = isUniform && phases.back().taps > 0 &&
                  phases.back().reach() == phases.front().reach();
    }
  }
  Value result =
      isUniform ? expansion.convolveAtOnce() : expansion.interleave({});
  return b.slice(b.reshape(result, rounded), Shape(shape.size(), 0), shape);
}

} // namespace gcomp
