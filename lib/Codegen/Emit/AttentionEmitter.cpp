//===- AttentionEmitter.cpp - Attention with a running softmax ------------===//
//
// A unit of work is a few vectors of queries, one in each lane. So maxima and
// sums never cross lanes, and keys and values are read where they lie, once for
// all queries of the unit. It goes through the keys that any of them sees, in
// blocks, and rescales its sums whenever a block raises the maximum.
//
// Few queries are each spread over several lanes, which take neighbouring
// elements of a key or a value. All of a query's lanes then hold its score.
//
//===----------------------------------------------------------------------===//

#include "Emit/KernelEmitter.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

constexpr int64_t cacheLine = bufferAlignment / sizeof(float);

namespace {

/// The keys from `begin` up to `end`.
struct Keys {
  Value begin, end;
};

struct UnitShape {
  int64_t vectors;
  /// The lanes of each query.
  int64_t spread;
};

class AttentionEmitter {
public:
  AttentionEmitter(KernelEmitter &kernel, const Piece &piece, AttendAttr nest)
      : kernel(kernel), b(kernel.b), piece(piece), nest(nest),
        op(cast<AttentionOp>(kernel.getOp().getAnchor())), scratch(op, nest),
        keyCount(op.getKeyCount()) {}

  void emit();

private:
  int64_t queriesOf(UnitShape shape) const {
    return shape.vectors * nest.getLanes() / shape.spread;
  }
  /// As the first of `shapes` that holds its `rows`.
  void emitFitting(Value firstRow, Value rows, ArrayRef<UnitShape> shapes);
  /// `rows` of its queries are live.
  void emitUnit(Value firstRow, Value rows);
  /// Gives the keys that any query sees, and those that all do.
  std::pair<Keys, Keys> loadQueries(Value firstRow, Value rows);
  void computeScores(Keys block);
  void maskScores(Keys block);
  /// Turns scores into weights, updates the maxima and totals, and gives the
  /// factors by which earlier weights have shrunk.
  Values weigh(Keys block, Values &maxima, Values &totals);
  void addValues(Keys block, const Values &factors);

  /// What each query's lanes take of keys or values, from `first` on.
  Value readSpread(Value tensor, const Index &first);
  Value addSpread(Value sums);
  /// Runs `body` on the elements of a query's row of `length`, and on their
  /// place in an area.
  void forEachPart(const Index &query, int64_t length,
                   function_ref<void(Index, Index)> body);
  /// Each line of `sums` plus its factor times `line` of `area`.
  Values multiply(Values sums, int64_t area, const Index &line,
                  function_ref<Value(int64_t)> factorOf);
  Values foldKeys(Keys block, const Values &carried,
                  function_ref<Values(Index, Values)> body) {
    return b.foldRange(b.i64(0), b.sub(block.end, block.begin), nest.getBlock(),
                       carried, body);
  }
  Values filled(int64_t count, double value) {
    return Values(count, b.splat(b.number(b.f32(), value), nest.getLanes()));
  }
  /// Scratch memory consists of lines, each with an element for every query.
  Index locate(const Index &line, int64_t vector) const {
    return line * nest.getRows() + vector * nest.getLanes() +
           Index::ramp(nest.getLanes());
  }
  Value load(int64_t area, const Index &line, int64_t vector, Type type = {}) {
    return b.loadAt(kernel.getScratch(area), type ? type : b.f32(),
                    locate(line, vector));
  }
  void store(Value x, int64_t area, const Index &line, int64_t vector) {
    b.storeAt(x, kernel.getScratch(area), locate(line, vector));
  }
  /// A tile that would pass the last key begins earlier, before its block.
  Index scoreLine(const Index &key) const { return key + nest.getTile(); }
  /// More queries have work enough to hide the memory's latency.
  bool prefetches() const { return nest.getPrefetch() && vectors == 1; }

  KernelEmitter &kernel;
  LoopBuilder &b;
  const Piece &piece;
  AttendAttr nest;
  AttentionOp op;
  AttentionScratch scratch;
  int64_t keyCount;
  Value liveKeys;

  // Of the unit in hand.
  Index batch;
  int64_t vectors = 0, spread = 1;
};

} // namespace

Value AttentionEmitter::readSpread(Value tensor, const Index &first) {
  Value x = kernel.reader.read(tensor, first + Index::ramp(spread));
  SmallVector<int64_t> order;
  for (int64_t lane = 0; lane < nest.getLanes(); ++lane)
    order.push_back(lane % spread);
  return CodeBuilder::lanesOf(x) == 1 ? x : b.shuffle(x, x, order);
}

Value AttentionEmitter::addSpread(Value sums) {
  for (int64_t apart = 1; apart < spread; apart *= 2) {
    SmallVector<int64_t> order;
    for (int64_t lane = 0; lane < nest.getLanes(); ++lane)
      order.push_back(lane ^ apart);
    sums = b.add(sums, b.shuffle(sums, sums, order));
  }
  return sums;
}

void AttentionEmitter::forEachPart(const Index &query, int64_t length,
                                   function_ref<void(Index, Index)> body) {
  if (spread == 1)
    return b.forEachVector(length, nest.getLanes(), [&](const Index &at) {
      body(at, at * nest.getRows() + query);
    });
  b.forEach(length / spread, [&](const Index &line) {
    body(line * spread + Index::ramp(spread),
         line * nest.getRows() + query * spread + Index::ramp(spread));
  });
}

/// Spare lanes repeat the last query, so that they widen no range.
std::pair<Keys, Keys> AttentionEmitter::loadQueries(Value firstRow,
                                                    Value rows) {
  Value none = b.i64(0);
  Values ranges = b.fold(
      queriesOf({vectors, spread}), {liveKeys, none, none, liveKeys},
      [&](const Index &query, Values range) -> Values {
        Value own = b.add(firstRow, b.atMost(b.valueOf(query), b.sub(rows, 1)));
        Index row = batch * op.getRows() + b.variable(own, op.getRows());
        forEachPart(query, op.getDepth(),
                    [&](const Index &at, const Index &place) {
                      b.storeAt(kernel.reader.read(op.getQueries(),
                                                   row * op.getDepth() + at),
                                kernel.getScratch(scratch.queries), place);
                    });
        Index lanes = query * spread + Index::ramp(spread);
        Value begin = b.clamp(kernel.reader.read(op.getFirst(), row), liveKeys);
        Value last = b.atMost(kernel.reader.read(op.getLast(), row), liveKeys);
        Value end = b.clamp(b.add(last, 1), liveKeys);
        b.storeAt(b.convert(begin, b.intType(32)),
                  kernel.getScratch(scratch.first), lanes);
        b.storeAt(b.convert(b.sub(end, 1), b.intType(32)),
                  kernel.getScratch(scratch.last), lanes);
        return {b.atMost(range[0], begin), b.atLeast(range[1], end),
                b.atLeast(range[2], begin), b.atMost(range[3], end)};
      });
  return {{ranges[0], ranges[1]}, {ranges[2], ranges[3]}};
}

Values AttentionEmitter::multiply(Values sums, int64_t area, const Index &line,
                                  function_ref<Value(int64_t)> factorOf) {
  Values lanes;
  for (int64_t v = 0; v < vectors; ++v)
    lanes.push_back(load(area, line, v));
  for (int64_t i = 0; i < std::ssize(sums); ++i)
    sums[i] = b.mulAdd(factorOf(i / vectors), lanes[i % vectors], sums[i]);
  return sums;
}

void AttentionEmitter::computeScores(Keys block) {
  int64_t tile = std::min(nest.getTile(), keyCount);
  Value tiles = b.divideUp(b.sub(block.end, block.begin), tile);
  b.forEachIn(b.i64(0), tiles, nest.getBlock(), [&](const Index &number) {
    Value start =
        b.atMost(b.add(block.begin, b.valueOf(number * tile)), keyCount - tile);
    Index key = batch * keyCount + b.variable(start, keyCount - tile + 1);
    Values sums = filled(tile * vectors, 0);
    auto step = [&](const Index &at, Values own) {
      return multiply(std::move(own), scratch.queries, at, [&](int64_t i) {
        return readSpread(op.getKeys(),
                          (key + i) * op.getDepth() + at * spread);
      });
    };
    if (!prefetches())
      sums = b.fold(op.getDepth() / spread, sums, step);
    else
      sums =
          b.fold(op.getDepth() / cacheLine, sums,
                 [&](const Index &part, const Values &own) {
                   // A line of these keys' values, which seldom lie in a cache.
                   for (int64_t i = 0; i < tile; ++i) {
                     Index at = (key + i) * op.getDepth() + part * cacheLine;
                     b.prefetch(kernel.reader.addressOf(op.getValues(), at));
                   }
                   return b.fold(cacheLine / spread, own,
                                 [&](const Index &at, Values inner) {
                                   return step(part * (cacheLine / spread) + at,
                                               std::move(inner));
                                 });
                 });
    Index line = b.variable(b.add(b.sub(start, block.begin), nest.getTile()),
                            nest.getTile() + nest.getBlock());
    double softcap = op.getSoftcap().convertToDouble();
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      Value score = b.mul(addSpread(sums[i]), op.getScale().convertToDouble());
      if (softcap != 0)
        score = b.mul(kernel.scalars.emit(ScalarOp::Tanh, b.f32(), {score}),
                      softcap);
      if (op.getBias()) {
        Value bias = kernel.reader.read(op.getBias(), key + i / vectors);
        score = b.select(b.eq(bias, -HUGE_VAL), -HUGE_VAL, b.add(score, bias));
      }
      store(score, scratch.scores, line + i / vectors, i % vectors);
    }
  });
}

void AttentionEmitter::maskScores(Keys block) {
  Type i32 = b.intType(32);
  foldKeys(block, {}, [&](const Index &at, const Values &) {
    Value key = b.convert(b.add(block.begin, b.valueOf(at)), i32);
    for (int64_t v = 0; v < vectors; ++v) {
      Value hidden = b.bitOr(b.lt(key, load(scratch.first, 0, v, i32)),
                             b.gt(key, load(scratch.last, 0, v, i32)));
      store(b.select(hidden, -HUGE_VAL, load(scratch.scores, scoreLine(at), v)),
            scratch.scores, scoreLine(at), v);
    }
    return Values();
  });
}

Values AttentionEmitter::weigh(Keys block, Values &maxima, Values &totals) {
  // A NaN never wins here, but reaches the total.
  Values raised = foldKeys(block, maxima, [&](const Index &at, Values most) {
    for (int64_t v = 0; v < vectors; ++v)
      most[v] = b.atLeast(most[v], load(scratch.scores, scoreLine(at), v));
    return most;
  });
  Values shifts;
  for (Value most : raised)
    shifts.push_back(b.select(b.eq(most, -HUGE_VAL), 0, most));
  auto weightOf = [&](Value score, int64_t v) {
    return kernel.scalars.emitExpUpToZero(b.f32(), b.sub(score, shifts[v]));
  };
  Values added =
      foldKeys(block, filled(vectors, 0), [&](const Index &at, Values sums) {
        for (int64_t v = 0; v < vectors; ++v) {
          Value weight = weightOf(load(scratch.scores, scoreLine(at), v), v);
          store(weight, scratch.scores, scoreLine(at), v);
          sums[v] = b.add(sums[v], weight);
        }
        return sums;
      });
  Values factors;
  for (int64_t v = 0; v < vectors; ++v) {
    factors.push_back(weightOf(maxima[v], v));
    totals[v] = b.mulAdd(totals[v], factors[v], added[v]);
  }
  maxima = raised;
  return factors;
}

void AttentionEmitter::addValues(Keys block, const Values &factors) {
  int64_t width = op.getWidth();
  int64_t lines = width / spread;
  int64_t tile = nest.getTile();
  // The keys of the next block are fetched meanwhile.
  int64_t latest = std::max<int64_t>(keyCount - nest.getBlock(), 0);
  Index next =
      batch * keyCount + b.variable(b.atMost(block.end, latest), latest + 1);
  b.forEach(llvm::divideCeilSigned(lines, tile), [&](const Index &number) {
    b.withPart(number, lines, tile, [&](const Index &column, int64_t columns) {
      Values sums = b.foldRange(
          block.begin, block.end, keyCount, filled(columns * vectors, 0),
          [&](const Index &key, Values s) {
            Index at =
                b.variable(b.sub(b.valueOf(key), block.begin), nest.getBlock());
            Index first = (batch * keyCount + key) * width + column * spread;
            for (int64_t i = 0; prefetches() && i < columns * spread;
                 i += cacheLine)
              b.prefetch(kernel.reader.addressOf(
                  op.getKeys(), (next + at) * width + column * spread + i));
            return multiply(
                std::move(s), scratch.scores, scoreLine(at), [&](int64_t i) {
                  return readSpread(op.getValues(), first + i * spread);
                });
          });
      for (int64_t i = 0; i < std::ssize(sums); ++i) {
        Index line = column + i / vectors;
        int64_t v = i % vectors;
        store(b.mulAdd(load(scratch.sums, line, v), factors[v], sums[i]),
              scratch.sums, line, v);
      }
    });
  });
}

void AttentionEmitter::emitUnit(Value firstRow, Value rows) {
  auto [seen, common] = loadQueries(firstRow, rows);
  auto forEachSum = [&](function_ref<Value(const Index &, int64_t)> valueOf) {
    b.forEach(op.getWidth() / spread, [&](const Index &line) {
      for (int64_t v = 0; v < vectors; ++v)
        store(valueOf(line, v), scratch.sums, line, v);
    });
  };
  forEachSum([&](const Index &, int64_t) { return b.number(b.f32(), 0); });

  Values running = filled(vectors, -HUGE_VAL);
  running.append(filled(vectors, 0));
  Value blocks =
      b.divideUp(b.atLeast(b.sub(seen.end, seen.begin), 0), nest.getBlock());
  running =
      b.loop(b.i64(0), blocks, running, [&](Value number, const Values &state) {
        Value begin = b.add(seen.begin, b.mul(number, nest.getBlock()));
        Keys block = {begin, b.atMost(b.add(begin, nest.getBlock()), seen.end)};
        computeScores(block);
        b.when(b.bitOr(b.lt(block.begin, common.begin),
                       b.gt(block.end, common.end)),
               [&] { maskScores(block); });
        Values maxima(ArrayRef(state).take_front(vectors));
        Values totals(ArrayRef(state).take_back(vectors));
        addValues(block, weigh(block, maxima, totals));
        maxima.append(totals);
        return maxima;
      });

  // A sum over no keys is 0, but a query that sees none of some gives NaN.
  Values inverses;
  for (Value total : ArrayRef(running).take_back(vectors))
    inverses.push_back(b.select(b.eq(liveKeys, 0), 0, b.div(1, total)));
  forEachSum([&](const Index &line, int64_t v) {
    return b.mul(load(scratch.sums, line, v), inverses[v]);
  });
  b.forEachIn(b.i64(0), rows, nest.getRows(), [&](const Index &query) {
    Index row = batch * op.getRows() +
                b.variable(b.add(firstRow, b.valueOf(query)), op.getRows());
    forEachPart(query, op.getWidth(), [&](const Index &at, const Index &place) {
      kernel.finish(op, piece, row * op.getWidth() + at,
                    b.loadAt(kernel.getScratch(scratch.sums), b.f32(), place));
    });
  });
}

void AttentionEmitter::emitFitting(Value firstRow, Value rows,
                                   ArrayRef<UnitShape> shapes) {
  auto emitFirst = [&] {
    vectors = shapes.front().vectors;
    spread = shapes.front().spread;
    emitUnit(firstRow, rows);
  };
  if (shapes.size() == 1)
    return emitFirst();
  b.when(
      b.gt(rows, queriesOf(shapes.front())),
      [&] { emitFitting(firstRow, rows, shapes.drop_front()); }, emitFirst);
}

void AttentionEmitter::emit() {
  SmallVector<LiveUnits> live = kernel.reader.findLiveAxes(
      extentsOfAnchor(kernel.getOp(), piece), shapeOf(op));
  Value liveRows = live[1].end(b);
  // A last unit with few queries has code of its own.
  SmallVector<UnitShape> shapes;
  int64_t lastRows = (op.getRows() - 1) % nest.getRows() + 1;
  for (UnitShape shape :
       {UnitShape{1, nest.getSpread()}, {1, 1}, {nest.getVectors(), 1}}) {
    int64_t fewer = shapes.empty() ? 0 : queriesOf(shapes.back());
    int64_t most = queriesOf(shape);
    bool isNeeded = liveRows || most == nest.getRows() ||
                    (fewer < lastRows && lastRows <= most);
    if (isNeeded && fewer < std::min(most, op.getRows()))
      shapes.push_back(shape);
  }
  if (!liveRows)
    liveRows = b.i64(op.getRows());
  liveKeys = b.clamp(kernel.reader.read(op.getCount(), 0), keyCount);
  kernel.forEachUnit(
      {live[0], live[1].inParts(b, nest.getRows())}, [&](ArrayRef<Index> at) {
        batch = at[0];
        Value firstRow = b.valueOf(at[1] * nest.getRows());
        Value rows = b.atMost(b.sub(liveRows, firstRow), nest.getRows());
        emitFitting(firstRow, rows, shapes);
      });
}

void emitAttention(KernelEmitter &kernel, const Piece &piece, AttendAttr nest) {
  AttentionEmitter(kernel, piece, nest).emit();
}

} // namespace gcomp
