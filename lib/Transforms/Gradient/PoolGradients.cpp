//===- PoolGradients.cpp - Gradients of pools -----------------------------===//
//
// Each input collects from the few windows that cover it, through gathers with
// constant indices. Unlike a scatter, those fuse with their neighbours.
//
//===----------------------------------------------------------------------===//

#include "Gradients.h"

#include "gcomp/Dialect/Graph/TensorOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// The gradient of a max pool has a few ops for each tap of its window, and a
/// table of indices for each tap along each axis.
constexpr int64_t maxTaps = 1 << 14;
constexpr int64_t maxTableEntries = 1 << 24;

namespace {

/// One step along a spatial axis: for each element, where to read, and the
/// input position that this stands for, which is negative for none.
struct Lookup {
  SmallVector<int64_t> indices, positions;
};
using Lookups = SmallVector<SmallVector<Lookup>>;

class PoolRules {
public:
  PoolRules(GraphBuilder &b, Operation *op, Window window)
      : b(b), x(op->getOperand(0)), y(op->getResult(0)),
        window(std::move(window)) {}

  bool fitsTables() const;
  Value maxGradient(Value g);
  Value sumGradient(Value g);

private:
  int64_t sizeOf(Value tensor, int64_t i) const {
    return shapeOf(tensor)[window.spatialAxis(i)];
  }
  /// The input that `tap` of window `output` reads; -1 in the padding.
  int64_t inputOf(int64_t i, int64_t output, int64_t tap) const;
  Lookups findTaps() const;
  Lookups findCovers() const;
  Value positionsOf(const Lookup &lookup, int64_t i);

  using Visitor = function_ref<void(ArrayRef<Value> read, Value position)>;
  /// For each choice of one lookup per axis, from the last to the first, visits
  /// what it reads of `tensors`, and the row-major input position.
  void forEachChoice(const Lookups &lookups, ArrayRef<Value> tensors,
                     Visitor visit, int64_t i = 0, Value position = nullptr);

  GraphBuilder &b;
  Value x, y;
  Window window;
};

} // namespace

bool PoolRules::fitsTables() const {
  if (!isValidShape(window.sizes) || product(window.sizes) > maxTaps)
    return false;
  return llvm::all_of(llvm::seq(window.rank()), [&](int64_t i) {
    return std::max(sizeOf(x, i), sizeOf(y, i)) * window.sizes[i] <=
           maxTableEntries;
  });
}

int64_t PoolRules::inputOf(int64_t i, int64_t output, int64_t tap) const {
  int64_t input =
      output * window.strides[i] + tap * window.dilations[i] - window.low[i];
  return input >= 0 && input < sizeOf(x, i) ? input : -1;
}

/// For each tap, the input of each window. In the padding, the window's first
/// real input is read once more.
Lookups PoolRules::findTaps() const {
  Lookups lookups;
  for (int64_t i = 0; i < window.rank(); ++i) {
    SmallVector<Lookup> &taps = lookups.emplace_back(window.sizes[i]);
    for (int64_t output = 0; output < sizeOf(y, i); ++output) {
      int64_t first = -1;
      for (int64_t tap = 0; tap < window.sizes[i] && first < 0; ++tap)
        first = inputOf(i, output, tap);
      for (int64_t tap = 0; tap < window.sizes[i]; ++tap) {
        int64_t input = std::max({inputOf(i, output, tap), first, int64_t{0}});
        taps[tap].indices.push_back(input);
        taps[tap].positions.push_back(input);
      }
    }
  }
  return lookups;
}

/// The n-th lookup holds, for each input, the n-th window that covers it.
Lookups PoolRules::findCovers() const {
  Lookups lookups;
  for (int64_t i = 0; i < window.rank(); ++i) {
    Lookup none = {SmallVector<int64_t>(sizeOf(x, i), 0),
                   SmallVector<int64_t>(sizeOf(x, i), -1)};
    SmallVector<Lookup> &covers = lookups.emplace_back(1, none);
    SmallVector<size_t> found(sizeOf(x, i), 0);
    for (int64_t output = 0; output < sizeOf(y, i); ++output) {
      for (int64_t tap = 0; tap < window.sizes[i]; ++tap) {
        int64_t input = inputOf(i, output, tap);
        if (input < 0)
          continue;
        if (found[input] == covers.size())
          covers.push_back(none);
        Lookup &cover = covers[found[input]++];
        cover.indices[input] = output;
        cover.positions[input] = input;
      }
    }
  }
  return lookups;
}

/// What an axis adds to a row-major position. None makes the sum negative.
Value PoolRules::positionsOf(const Lookup &lookup, int64_t i) {
  ArrayRef<int64_t> spatial =
      shapeOf(x).slice(window.spatialAxis(0), window.rank());
  int64_t count = product(spatial);
  int64_t stride = product(spatial.drop_front(i + 1));
  SmallVector<int64_t> terms = lookup.positions;
  for (int64_t &term : terms)
    term = term < 0 ? -count : term * stride;
  Shape shape(rankOf(x), 1);
  shape[window.spatialAxis(i)] = std::ssize(terms);
  Type type =
      b.getIntegerType(llvm::isInt<32>(count * window.rank()) ? 32 : 64);
  return b.constant(
      HostTensor::ofInts(RankedTensorType::get(shape, type), terms));
}

void PoolRules::forEachChoice(const Lookups &lookups, ArrayRef<Value> tensors,
                              Visitor visit, int64_t i, Value position) {
  if (i == window.rank())
    return visit(tensors, position);
  for (const Lookup &lookup : llvm::reverse(lookups[i])) {
    Value indices = b.indices(lookup.indices);
    SmallVector<Value, 2> read;
    for (Value tensor : tensors)
      read.push_back(b.gather(tensor, indices, window.spatialAxis(i)));
    Value term = positionsOf(lookup, i);
    forEachChoice(lookups, read, visit, i + 1,
                  position ? b.add(position, term) : term);
  }
}

/// The first input of a window that equals its maximum gets all the gradient.
Value PoolRules::maxGradient(Value g) {
  Value winners;
  forEachChoice(findTaps(), x, [&](ArrayRef<Value> read, Value position) {
    winners = winners ? b.select(b.eq(read[0], y), position, winners)
                      : b.broadcast(position, shapeOf(y));
  });
  Value sum;
  forEachChoice(findCovers(), {winners, g},
                [&](ArrayRef<Value> read, Value position) {
                  Value term = b.select(b.eq(read[0], position), read[1], 0);
                  sum = sum ? b.add(sum, term) : term;
                });
  return sum;
}

Value PoolRules::sumGradient(Value g) {
  bool overlaps = llvm::any_of(llvm::seq(window.rank()), [&](int64_t i) {
    return window.span(i) > window.strides[i] && sizeOf(y, i) > 1;
  });
  if (overlaps || !fitsTables()) {
    int64_t channels = shapeOf(x)[window.channelAxis()];
    Shape shape = {channels, 1};
    llvm::append_range(shape, window.sizes);
    return convInputGradient(b, x, b.splat(elementOf(x), shape, 1), g, window,
                             channels);
  }
  Value result;
  forEachChoice(findCovers(), g, [&](ArrayRef<Value> read, Value position) {
    result = b.select(b.ge(position, 0), read[0], 0);
  });
  return result;
}

bool differentiatePool(Adjoints &adjoints, Operation *op, Value g) {
  GraphBuilder &b = adjoints.getBuilder();
  if (auto pool = dyn_cast<SumPoolOp>(op)) {
    adjoints.add(pool.getX(), [&] {
      return PoolRules(b, op, pool.getGeometry()).sumGradient(g);
    });
    return true;
  }
  auto pool = dyn_cast<MaxPoolOp>(op);
  if (!pool)
    return false;
  PoolRules rules(b, op, pool.getGeometry());
  if (!rules.fitsTables())
    return false;
  adjoints.add(pool.getX(), [&] { return rules.maxGradient(g); });
  return true;
}

} // namespace gcomp
