//===- TreeEmitter.cpp - Walks through decision trees ---------------------===//
//
// Several walks take their steps together, without a branch: those of some rows
// through one tree, or else those of one row through some trees. The code does
// not depend on the number of nodes.
//
//===----------------------------------------------------------------------===//

#include "Emit/KernelEmitter.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {
namespace {

class TreeEmitter {
public:
  TreeEmitter(KernelEmitter &kernel, WalkTreesOp op, WalksAttr nest)
      : kernel(kernel), b(kernel.b), op(op), nest(nest),
        groups(shapeOf(op.getTrees())[0]), trees(shapeOf(op.getTrees())[1]),
        width(shapeOf(op.getLeaves())[1]),
        combiner(op.getReduction() == "max"   ? ScalarOp::Max
                 : op.getReduction() == "min" ? ScalarOp::Min
                                              : ScalarOp::Add) {}

  void emit();

private:
  struct Walk {
    Index row, tree;
  };

  Value toI64(Value x) { return b.convert(x, b.intType(64), true); }
  Value readTree(const Index &tree, int64_t field) {
    return toI64(kernel.reader.read(op.getTrees(), tree * 2 + field));
  }
  Value readNode(Value slot, int64_t field) {
    Index at = b.variable(slot, shapeOf(op.getNodes())[0]);
    return kernel.reader.read(op.getNodes(), at * 2 + field);
  }
  Index sumsOf(const Index &row, const Index &group) const {
    return (row * groups + group) * width;
  }
  SmallVector<Index> findLeaves(ArrayRef<Walk> walks);
  void clear(const Index &sums);
  void accumulate(const Index &sums, ArrayRef<Index> leaves);
  void emitBlock(const Index &first, int64_t rows, const Index &group,
                 Value end);
  void emitRow(const Index &row, const Index &group);

  KernelEmitter &kernel;
  LoopBuilder &b;
  WalkTreesOp op;
  WalksAttr nest;
  int64_t groups, trees, width;
  ScalarOp combiner;
};

} // namespace

SmallVector<Index> TreeEmitter::findLeaves(ArrayRef<Walk> walks) {
  int64_t columns = shapeOf(op.getKeys())[1];
  int64_t halfBits = elementOf(op.getNodes()).getIntOrFloatBitWidth() / 2;
  // Dead rows walk beside live ones, and their keys may never have been
  // written. Only a column 0 that is not 0 could lead them out of the table.
  bool isLimited = kernel.getOp()->hasAttr(extentsAttr);
  // A slot for each walk, then the steps that are left.
  Values state;
  Value depth = readTree(walks.front().tree, 1);
  for (const Walk &walk : walks) {
    state.push_back(readTree(walk.tree, 0));
    depth = b.intrinsic("umax", {depth, readTree(walk.tree, 1)});
  }
  state.push_back(depth);
  state = b.loopWhile(
      state, [&](Values now) { return b.ne(now.back(), 0); },
      [&](Values now) {
        Value anyLink = b.i64(0);
        for (auto [slot, walk] : llvm::zip(now, walks)) {
          Value link = toI64(readNode(slot, 1));
          Value column = b.bitAnd(link, (int64_t{1} << halfBits) - 1);
          Value key = kernel.reader.read(
              op.getKeys(), walk.row * columns + b.variable(column, columns));
          if (isLimited)
            key = b.select(b.eq(column, 0), b.number(key.getType(), 0), key);
          Value isRight = toI64(b.below(readNode(slot, 0), key));
          slot = b.add(b.add(slot, b.shiftRight(link, halfBits)), isRight);
          anyLink = b.bitOr(anyLink, link);
        }
        now.back() = b.select(b.eq(anyLink, 0), b.i64(0), b.sub(now.back(), 1));
        return now;
      });
  return llvm::map_to_vector(ArrayRef(state).drop_back(), [&](Value slot) {
    return b.variable(toI64(readNode(slot, 0)), shapeOf(op.getLeaves())[0]);
  });
}

void TreeEmitter::clear(const Index &sums) {
  double infinity = std::numeric_limits<double>::infinity();
  Value neutral = b.number(b.f64(), combiner == ScalarOp::Min   ? infinity
                                    : combiner == ScalarOp::Max ? -infinity
                                                                : 0);
  b.forEachVector(width, kernel.lanesFor(b.f64()), [&](const Index &i) {
    b.storeAt(neutral, kernel.getResult(), sums + i);
  });
}

void TreeEmitter::accumulate(const Index &sums, ArrayRef<Index> leaves) {
  b.forEachVector(width, kernel.lanesFor(b.f64()), [&](const Index &i) {
    Value sum = b.loadAt(kernel.getResult(), b.f64(), sums + i);
    for (const Index &leaf : leaves) {
      Value term = kernel.reader.read(op.getLeaves(), leaf * width + i);
      sum = kernel.scalars.emit(combiner, b.f64(),
                                {sum, b.convert(term, b.f64())});
    }
    b.storeAt(sum, kernel.getResult(), sums + i);
  });
}

/// All rows pass through a tree while its nodes are in the cache.
void TreeEmitter::emitBlock(const Index &first, int64_t rows,
                            const Index &group, Value end) {
  int64_t count = rows / nest.getLanes();
  Value live;
  if (end)
    live = b.divideUp(b.clamp(b.sub(end, b.valueOf(first)), rows),
                      nest.getLanes());
  b.forEach(rows, [&](const Index &i) { clear(sumsOf(first + i, group)); });
  b.forEach(trees, [&](const Index &tree) {
    b.forEachVector(
        count, 1,
        [&](const Index &i) {
          SmallVector<Walk, 0> walks;
          for (int64_t lane = 0; lane < nest.getLanes(); ++lane)
            walks.push_back(
                {first + i * nest.getLanes() + lane, group * trees + tree});
          for (auto [walk, leaf] : llvm::zip_equal(walks, findLeaves(walks)))
            accumulate(sumsOf(walk.row, group), leaf);
        },
        live);
  });
}

void TreeEmitter::emitRow(const Index &row, const Index &group) {
  clear(sumsOf(row, group));
  b.forEachVector(trees, nest.getLanes(), [&](const Index &some) {
    SmallVector<Walk, 0> walks;
    for (int64_t lane = 0; lane < some.lanes(); ++lane)
      walks.push_back({row, group * trees + some.atLane(lane)});
    accumulate(sumsOf(row, group), findLeaves(walks));
  });
}

void TreeEmitter::emit() {
  int64_t rows = shapeOf(op.getKeys())[0];
  int64_t rest = rows % nest.getLanes();
  Value end = kernel.findLive(Piece::whole(op), shapeOf(op)).front().end(b);
  auto liveRows = [&](int64_t first, int64_t count) {
    return LiveUnits(count, end ? b.clamp(b.sub(end, first), count) : Value());
  };
  if (rows > rest)
    kernel.forEachUnit(
        {liveRows(0, rows - rest).inParts(b, nest.getBlock()), groups},
        [&](ArrayRef<Index> at) {
          b.withPart(at[0], rows - rest, nest.getBlock(),
                     [&](const Index &first, int64_t size) {
                       emitBlock(first, size, at[1], end);
                     });
        });
  if (rest > 0)
    kernel.forEachUnit(
        {liveRows(rows - rest, rest), groups},
        [&](ArrayRef<Index> at) { emitRow(at[0] + (rows - rest), at[1]); });
}

void emitWalks(KernelEmitter &kernel, WalksAttr nest) {
  auto op = kernel.getOp().getRoot().getDefiningOp<WalkTreesOp>();
  TreeEmitter(kernel, op, nest).emit();
}

} // namespace gcomp
