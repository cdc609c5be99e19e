//===- IndexingGradients.cpp - Gradients of indexed ops -------------------===//
//
// A read adds its gradient into the sum so far, rather than into new zeros, so
// that in a loop it costs what it reads and not the size of the whole tensor.
//
//===----------------------------------------------------------------------===//

#include "Gradients.h"

#include "gcomp/Dialect/Graph/TensorOps.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

namespace {

/// The rules of `scatter`, one for each way to combine.
struct ScatterRules {
  Value read(Value from) { return b.gather(from, op.getIndices(), axis); }
  Value write(Value into, Value updates, StringRef reduction) {
    return b.scatter(into, op.getIndices(), updates, axis, reduction);
  }
  /// `function` of data and of updates, combined in the places of the result.
  Value combine(function_ref<Value(Value)> function, StringRef reduction) {
    Value start = function(op.getData());
    return write(start, function(op.getUpdates()), reduction);
  }

  void replace(Value g);
  void extreme(Value g);
  void multiply(Value g);

  Adjoints &adjoints;
  GraphBuilder &b;
  ScatterOp op;
  int64_t axis;
};

} // namespace

void ScatterRules::replace(Value g) {
  adjoints.add(op.getData(), [&] {
    return write(g, b.splatLike(op.getUpdates(), 0), "none");
  });
  adjoints.add(op.getUpdates(), [&] {
    // Of the updates to one place, only the last counts.
    Value indices = op.getIndices();
    Value turns = b.reshape(b.iota(countOf(indices)), shapeOf(indices));
    Value places = b.splat(b.getI64Type(), shapeOf(op)[axis], 0);
    Value last = b.gather(b.scatter(places, indices, turns, 0), indices, 0);
    Shape shape(shapeOf(indices));
    shape.append(rankOf(op) - axis - 1, 1);
    return b.select(b.reshape(b.eq(last, turns), shape), read(g), 0);
  });
}

/// All that equal the result share its gradient.
void ScatterRules::extreme(Value g) {
  Value dataWins = b.eq(op.getData(), op.getResult());
  Value updateWins = b.eq(op.getUpdates(), read(op.getResult()));
  Value start = b.cast(dataWins, elementOf(op));
  Value share =
      b.div(g, write(start, b.cast(updateWins, elementOf(op)), "add"));
  adjoints.add(op.getData(), [&] { return b.select(dataWins, share, 0); });
  adjoints.add(op.getUpdates(),
               [&] { return b.select(updateWins, read(share), 0); });
}

/// The slope is the product of the other factors. Zeros are left out of the
/// division, and a single one comes back as a factor, for second derivatives.
void ScatterRules::multiply(Value g) {
  auto nonzero = [&](Value x) { return b.select(b.eq(x, 0), 1, x); };
  auto countZero = [&](Value x) { return b.cast(b.eq(x, 0), b.getI64Type()); };
  auto ifZero = [&](Value x) { return b.select(b.eq(x, 0), x, 0); };
  Value scaled = b.mul(g, combine(nonzero, "mul"));
  Value zeroCount = combine(countZero, "add");
  Value zeroSum = combine(ifZero, "add");
  auto addSlope = [&](Value x, function_ref<Value(Value)> at) {
    adjoints.add(x, [&] {
      Value others = b.sub(at(zeroCount), countZero(x));
      Value single =
          b.select(b.eq(others, 1), b.sub(at(zeroSum), ifZero(x)), 0);
      return b.mul(b.div(at(scaled), nonzero(x)),
                   b.select(b.eq(others, 0), 1, single));
    });
  };
  addSlope(op.getData(), [](Value all) { return all; });
  addSlope(op.getUpdates(), [&](Value all) { return read(all); });
}

static void differentiateScatter(Adjoints &adjoints, ScatterOp op, Value g) {
  ScatterRules rules = {adjoints, adjoints.getBuilder(), op,
                        resolveAxis(op.getAxis(), rankOf(op))};
  std::optional<ScalarOp> combiner = op.getCombiner();
  if (countOf(op.getUpdates()) == 0 || combiner == ScalarOp::Add) {
    adjoints.add(op.getData(), [&] { return g; });
    adjoints.add(op.getUpdates(), [&] { return rules.read(g); });
  } else if (!combiner) {
    rules.replace(g);
  } else if (combiner == ScalarOp::Mul) {
    rules.multiply(g);
  } else {
    rules.extreme(g);
  }
}

bool differentiateIndexing(Adjoints &adjoints, Operation *op, Value g) {
  if (!isa<GatherOp, ScatterOp, DynamicSliceOp, DynamicUpdateSliceOp>(op))
    return false;
  GraphBuilder &b = adjoints.getBuilder();
  Value data = op->getOperand(0);
  TypeSwitch<Operation *>(op)
      .Case([&](GatherOp op) {
        adjoints.add(data, [&] {
          return b.scatter(adjoints.takeOrZero(data), op.getIndices(), g,
                           op.getAxis(), "add");
        });
      })
      .Case([&](ScatterOp op) { differentiateScatter(adjoints, op, g); })
      .Case([&](DynamicSliceOp op) {
        adjoints.add(data, [&] {
          Value sum = adjoints.takeOrZero(data);
          Value block = b.dynamicSlice(sum, op.getStarts(), shapeOf(op));
          return b.dynamicUpdateSlice(sum, b.add(block, g), op.getStarts());
        });
      })
      .Case([&](DynamicUpdateSliceOp op) {
        Value update = op.getUpdate();
        adjoints.add(update, [&] {
          return b.dynamicSlice(g, op.getStarts(), shapeOf(update));
        });
        // After the users of that block, so that it can be cleared in place.
        adjoints.addLater(data, [&b, op, g]() mutable {
          return b.dynamicUpdateSlice(g, b.splatLike(op.getUpdate(), 0),
                                      op.getStarts());
        });
      });
  return true;
}

} // namespace gcomp
