//===- PoolGradients.cpp - Gradients of pools -----------------------------===//
//
// Each input collects from the few windows that cover it, through gathers with
// constant indices. Unlike a scatter, those fuse with their neighbours. A max
// pool with too many taps for that loops over them, and scatters.
//
//===----------------------------------------------------------------------===//

#include "Bodies.h"
#include "Gradients.h"

#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Transforms/Functions.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

/// With tables, the gradient of a max pool has a few ops for each tap of its
/// window, and a constant with the indices of each tap along each axis. Past
/// these limits a loop is about as fast, in far less code.
constexpr int64_t maxTaps = 256;
constexpr int64_t maxTapEntries = 1 << 21;
/// A sum pool has one table for each axis, which this many steps may fill.
constexpr int64_t maxTableSteps = 1 << 24;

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

  Value maxGradient(Value g);
  Value sumGradient(Value g);

private:
  bool fitsTables(int64_t limit) const;
  Value searchWinners();
  Value scatterToWinners(Value g);
  int64_t sizeOf(Value tensor, int64_t i) const {
    return shapeOf(tensor)[window.spatialAxis(i)];
  }
  /// The input that `tap` of window `output` reads; -1 in the padding.
  int64_t inputOf(int64_t i, int64_t output, int64_t tap) const;
  Lookups findTaps() const;
  Lookups findCovers() const;
  ArrayRef<int64_t> spatialShape(Value tensor) const {
    return shapeOf(tensor).slice(window.spatialAxis(0), window.rank());
  }
  Shape shapeAlong(int64_t i, int64_t size) const;
  Value toRowMajor(ArrayRef<int64_t> coordinates, Value within, int64_t i);
  Value read(Value tensor, Value indices);

  using Visitor = function_ref<void(Value indices, Value positions)>;
  /// Visits each choice of one lookup per axis, from the last to the first, as
  /// row-major indices into `source` and positions in the input.
  void forEachChoice(const Lookups &lookups, Value source, Visitor visit,
                     int64_t i = 0, Value indices = nullptr,
                     Value positions = nullptr);

  GraphBuilder &b;
  Value x, y;
  Window window;
};

} // namespace

bool PoolRules::fitsTables(int64_t limit) const {
  return llvm::all_of(llvm::seq(window.rank()), [&](int64_t i) {
    return std::max(sizeOf(x, i), sizeOf(y, i)) <= limit / window.sizes[i];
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

/// The shape that broadcasts `size` elements along spatial axis `i`.
Shape PoolRules::shapeAlong(int64_t i, int64_t size) const {
  Shape shape(window.rank() - i + (window.channelsLast ? 1 : 0), 1);
  shape.front() = size;
  return shape;
}

/// What `coordinates` along axis `i` add to a row-major spatial position in
/// `within`. A negative one makes the sum over all axes negative.
Value PoolRules::toRowMajor(ArrayRef<int64_t> coordinates, Value within,
                            int64_t i) {
  int64_t count = product(spatialShape(within));
  int64_t stride = product(spatialShape(within).drop_front(i + 1));
  SmallVector<int64_t> terms(coordinates);
  for (int64_t &term : terms)
    term = term < 0 ? -count : term * stride;
  Shape shape = shapeAlong(i, std::ssize(terms));
  Type type =
      b.getIntegerType(llvm::isInt<32>(count * window.rank()) ? 32 : 64);
  return b.constant(
      HostTensor::ofInts(RankedTensorType::get(shape, type), terms));
}

Value PoolRules::read(Value tensor, Value indices) {
  int64_t first = window.spatialAxis(0);
  Shape flat = {shapeOf(tensor)[0], shapeOf(tensor)[window.channelAxis()]};
  flat.insert(flat.begin() + first, product(spatialShape(tensor)));
  return b.gather(
      b.reshape(tensor, flat),
      b.reshape(indices, shapeOf(indices).take_front(window.rank())), first);
}

void PoolRules::forEachChoice(const Lookups &lookups, Value source,
                              Visitor visit, int64_t i, Value indices,
                              Value positions) {
  if (i == window.rank())
    return visit(indices, positions);
  auto plus = [&](Value sum, Value term) {
    return sum ? b.add(sum, term) : term;
  };
  for (const Lookup &lookup : llvm::reverse(lookups[i])) {
    Value moved = plus(indices, toRowMajor(lookup.indices, source, i));
    forEachChoice(lookups, source, visit, i + 1, moved,
                  plus(positions, toRowMajor(lookup.positions, x, i)));
  }
}

/// For each window, the row-major spatial position of its first maximum; -1 if
/// it lies in the padding.
Value PoolRules::searchWinners() {
  int64_t taps = product(window.sizes);
  auto tryTap = [&](Value trip, ValueRange carried) {
    Value tap = b.sub(b.index(taps - 1), trip);
    Value positions = b.index(0);
    Value inside = b.scalar(b.getI1Type(), 1);
    for (int64_t i = 0; i < window.rank(); ++i) {
      int64_t later = product(ArrayRef(window.sizes).drop_front(i + 1));
      Value step = b.binary(ScalarOp::Rem, b.div(tap, later), window.sizes[i]);
      Value inputs =
          b.add(b.mul(b.iota(shapeAlong(i, sizeOf(y, i))), window.strides[i]),
                b.sub(b.mul(step, window.dilations[i]), window.low[i]));
      inside =
          b.both(inside, b.both(b.ge(inputs, 0), b.lt(inputs, sizeOf(x, i))));
      positions = b.add(b.mul(positions, sizeOf(x, i)), inputs);
    }
    Value winners = carried.front();
    Value wins = b.either(b.eq(read(x, b.select(inside, positions, 0)), y),
                          b.lt(winners, 0));
    return SmallVector<Value>{
        b.select(b.both(inside, wins), positions, winners)};
  };
  ForOp loop =
      buildLoop(b, taps, b.splat(b.getI64Type(), shapeOf(y), -1), tryTap);
  loop->setDiscardableAttr(rolledAttr, b.getUnitAttr());
  return loop.getResult(0);
}

Value PoolRules::scatterToWinners(Value g) {
  Value winners = searchWinners();
  Shape strides = rowMajorStrides(shapeOf(x));
  Value places =
      b.mul(b.max(winners, 0), strides[window.spatialAxis(window.rank() - 1)]);
  for (int64_t axis : {int64_t{0}, window.channelAxis()})
    places = b.add(places, b.mul(b.iota(shapeOf(y), axis), strides[axis]));
  Value sums = b.scatter(b.splat(elementOf(x), {countOf(x)}, 0), places,
                         b.select(b.lt(winners, 0), 0, g), 0, "add");
  return b.reshape(sums, shapeOf(x));
}

/// The first input of a window that equals its maximum gets all the gradient.
Value PoolRules::maxGradient(Value g) {
  if (product(window.sizes) > maxTaps || !fitsTables(maxTapEntries))
    return scatterToWinners(g);
  Value winners;
  forEachChoice(findTaps(), x, [&](Value indices, Value positions) {
    winners = winners ? b.select(b.eq(read(x, indices), y), positions, winners)
                      : b.broadcast(positions, shapeOf(y));
  });
  Value sum;
  forEachChoice(findCovers(), y, [&](Value indices, Value positions) {
    Value wins = b.eq(read(winners, indices), positions);
    Value term = b.select(wins, read(g, indices), 0);
    sum = sum ? b.add(sum, term) : term;
  });
  return sum;
}

Value PoolRules::sumGradient(Value g) {
  bool overlaps = llvm::any_of(llvm::seq(window.rank()), [&](int64_t i) {
    return window.span(i) > window.strides[i] && sizeOf(y, i) > 1;
  });
  if (overlaps || !fitsTables(maxTableSteps)) {
    int64_t channels = shapeOf(x)[window.channelAxis()];
    Shape shape = {channels, 1};
    llvm::append_range(shape, window.sizes);
    return convInputGradient(b, x, b.splat(elementOf(x), shape, 1), g, window,
                             channels);
  }
  Value result;
  forEachChoice(findCovers(), y, [&](Value indices, Value positions) {
    result = b.select(b.ge(positions, 0), read(g, indices), 0);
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
  if (!pool || !isValidShape(pool.getWindow()))
    return false;
  adjoints.add(pool.getX(), [&] {
    return PoolRules(b, op, pool.getGeometry()).maxGradient(g);
  });
  return true;
}

} // namespace gcomp
