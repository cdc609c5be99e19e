//===- Selection.cpp - Ops that keep as many elements as the data says ----===//

#include "../OpTable.h"
#include "Idioms.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// The row-major positions where `x` is not zero.
static Value findPositions(NodeBuilder &n, Value x) {
  int64_t bound = totalOf(x).highest();
  if (std::optional<HostTensor> known =
          bound <= maxListSize ? n.evaluate(x) : std::nullopt) {
    Shape positions;
    for (int64_t i = 0; i < known->size(); ++i)
      if (known->getFloat(i) != 0)
        positions.push_back(i);
    return n.indices(positions);
  }
  if (bound == 0)
    return n.indices({});
  Value flags = flatten(n, n.cast(x, n.getI1Type()));
  Value ones = n.cast(flags, n.getI64Type());
  Value ranks = n.sub(n.apply("cumsum", ones, n.attribute("axis", 0)), 1);
  // The other positions go to one slot past the end.
  Value slots = n.scatter(n.splat(n.getI64Type(), bound + 1, 0),
                          n.select(flags, ranks, bound), n.iota(totalOf(x)), 0);
  return n.sliceAxis(slots, 0, 0, n.nameSize(n.sum(ones, {0}), 0, bound, x));
}

static void convertNonZero(NodeBuilder &n) {
  Value x = n.input(0);
  Value rest = unsqueeze(n, findPositions(n, x), 0);
  Values coordinates(rankOf(x));
  for (int64_t axis = rankOf(x) - 1; axis > 0; --axis) {
    Value size = n.index(Size::max(sizeOf(x, axis), 1));
    coordinates[axis] = n.binary(ScalarOp::Rem, rest, size);
    rest = n.div(rest, size);
  }
  if (coordinates.empty())
    return n.yield(n.sliceAxis(rest, 0, 0, 0));
  coordinates.front() = rest;
  n.yield(n.fold(n.concat(coordinates, 0)));
}

static void convertCompress(NodeBuilder &n) {
  Value x = n.hasAttr("axis") ? n.input(0) : flatten(n, n.input(0));
  n.yield(n.gather(x, findPositions(n, n.input(1)), n.intAttr("axis", 0)));
}

//===----------------------------------------------------------------------===//
// Unique
//===----------------------------------------------------------------------===//

static Value argsort(NodeBuilder &n, Value x, bool descending = false) {
  return n.apply("argsort", x, n.flag("descending", descending));
}

/// The order of the rows of a matrix, as in a dictionary. Sorts are stable, so
/// one for each column will do, from the last to the first.
static Value sortRows(NodeBuilder &n, Value rows) {
  Size width = sizeOf(rows, 1);
  if (width == 1)
    return argsort(n, squeeze(n, rows, 1));
  Value unsorted = n.iota(sizeOf(rows, 0));
  if (width == 0)
    return unsorted;
  Value columns = n.transpose(rows, {1, 0});
  return buildFor(
      n, n.index(width), unsorted, [&](Value trip, ValueRange order) {
        Value keys = readRow(n, columns, n.sub(n.index(width - 1), trip));
        return Values{
            n.gather(order[0], argsort(n, n.gather(keys, order[0], 0)), 0)};
      })[0];
}

static void convertUnique(NodeBuilder &n) {
  Value x = n.hasAttr("axis") ? n.input(0) : flatten(n, n.input(0));
  int64_t axis = n.checkAxis(n.intAttr("axis", 0), rankOf(x));
  Value rows = flattenFrom(n, moveAxis(n, x, axis, 0), 1);
  if (n.failed())
    return;
  Size count = sizeOf(rows, 0);
  Value order = sortRows(n, rows);
  Value places = n.iota(count);
  Value sorted = n.gather(rows, order, 0);
  Value previous = n.gather(sorted, n.max(n.sub(places, 1), 0), 0);
  Value differs = n.ne(sorted, previous);
  // As in NumPy, all NaNs are one value.
  if (isFloat(elementOf(x)))
    differs = n.both(differs,
                     n.either(n.eq(sorted, sorted), n.eq(previous, previous)));
  Value begins =
      n.either(n.eq(places, 0), n.reduce(ScalarOp::Max, differs, {1}));

  Value starts = findPositions(n, begins);
  Value ends = padOrCrop(n, starts, n.index(count), -1, 1);
  Value firsts = n.gather(order, starts, 0);
  Value counts = n.sub(ends, starts);
  Value runs = n.sub(n.apply("cumsum", n.cast(begins, n.getI64Type())), 1);
  if (!n.boolAttr("sorted", true)) {
    Value appearance = argsort(n, firsts);
    firsts = n.gather(firsts, appearance, 0);
    counts = n.gather(counts, appearance, 0);
    runs = n.gather(argsort(n, appearance), runs, 0);
  }
  n.yield({n.gather(x, firsts, axis), firsts,
           n.scatter(n.splatLike(runs, 0), order, runs, 0), counts});
}

//===----------------------------------------------------------------------===//
// NonMaxSuppression
//===----------------------------------------------------------------------===//

namespace {
/// What is kept of a box: its lowest and highest corner, and its area.
enum BoxField : uint8_t { Top, Left, Bottom, Right, Area, FieldCount };
} // namespace

/// `[batch, boxes, fields]`.
static Value measureBoxes(NodeBuilder &n, Value boxes) {
  Value first = n.sliceAxis(boxes, 2, 0, 2);
  Value second = n.sliceAxis(boxes, 2, 2, 2);
  bool isCentred = n.boolAttr("center_point_box");
  Value half = n.mul(second, 0.5);
  Value low = isCentred ? n.sub(first, half) : n.min(first, second);
  Value high = isCentred ? n.add(first, half) : n.max(first, second);
  Value area = n.reduce(ScalarOp::Mul, n.sub(high, low), {2}, true);
  return n.concat({low, high, area}, 2);
}

/// Whether `box` overlaps one of `others`, which are `[fields, count]`, by more
/// than `threshold`.
static Value overlapsAny(NodeBuilder &n, Value box, Value others,
                         Value threshold) {
  auto combine = [&](ScalarOp op, BoxField field) {
    return n.binary(op, pick(n, others, 0, field), pick(n, box, 0, field));
  };
  auto share = [&](BoxField low, BoxField high) {
    return n.unary(ScalarOp::Relu, n.sub(combine(ScalarOp::Min, high),
                                         combine(ScalarOp::Max, low)));
  };
  Value common = n.mul(share(Top, Bottom), share(Left, Right));
  Value ratio = n.div(common, n.sub(combine(ScalarOp::Add, Area), common));
  // As floats, the flags stay in the lanes in which they were computed.
  Value flags = n.cast(n.gt(ratio, threshold), elementOf(box));
  return n.gt(n.sum(flags, {0}), 0);
}

/// Goes through the first `count` of `order`, and keeps up to `wanted` boxes
/// that overlap none that was kept before. Gives their numbers, with room for
/// `room`, and how many they are.
static std::pair<Value, Value> suppress(NodeBuilder &n, Value boxes,
                                        Value order, Value count, Value wanted,
                                        Value threshold, int64_t room) {
  enum State : uint8_t { Seen, Kept, Numbers, Fields };
  Values start = {n.index(0), n.index(0), n.splat(n.getI64Type(), room, 0),
                  n.splat(elementOf(boxes), {FieldCount, room}, 0)};
  auto isDue = [&](ValueRange state) {
    return n.both(n.lt(state[Seen], count), n.lt(state[Kept], wanted));
  };
  Values end = buildWhile(n, start, isDue, [&](ValueRange state) {
    Value number = readRow(n, order, state[Seen]);
    Value box = readRow(n, boxes, number);
    Value others =
        n.sliceAxis(state[Fields], 1, 0, n.nameSize(state[Kept], 0, room));
    Value dropped = overlapsAny(n, box, others, threshold);
    // The next box takes the place of one that is dropped.
    return Values{n.add(state[Seen], 1),
                  n.select(dropped, state[Kept], n.add(state[Kept], 1)),
                  writeRow(n, state[Numbers], state[Kept], number),
                  n.dynamicUpdateSlice(state[Fields], unsqueeze(n, box, 1),
                                       {n.index(0), state[Kept]})};
  });
  return {end[Numbers], end[Kept]};
}

static void convertNonMaxSuppression(NodeBuilder &n) {
  enum Input : uint8_t { Boxes, Scores, Wanted, Overlap, LowestScore };
  n.widen();
  Value scores = n.input(Scores);
  if (!n.expectFloats(scores) || !n.expectRank(scores, "scores", 3))
    return;
  Sizes shape = sizesOf(scores);
  Type integer = n.getI64Type();
  Value wanted =
      n.has(Wanted) ? n.cast(n.scalarInput(Wanted), integer) : n.index(0);
  if (!n.expectShape(n.input(Boxes), "boxes", {shape[0], shape[2], 4}))
    return;
  int64_t room = shape[2].highest();
  if (std::optional<Size> known = n.findSize(wanted))
    room = std::clamp<int64_t>(known->highest(), 0, room);
  Size lists = shape[0] * shape[1];
  if (room == 0 || lists == 0)
    return n.yield(n.splat(integer, {0, 3}, 0));

  Value threshold =
      n.has(Overlap) ? n.scalarInput(Overlap) : n.scalar(elementOf(scores), 0);
  require(n, n.both(n.ge(threshold, 0), n.le(threshold, 1)),
          "expects an 'iou_threshold' from 0 to 1");
  Value counts = n.broadcast(n.index(shape[2]), {shape[0], shape[1]});
  if (n.has(LowestScore)) {
    Value passes = n.gt(scores, n.scalarInput(LowestScore));
    counts = n.sum(n.cast(passes, integer), {2});
    scores = n.select(passes, scores, -infinity);
  }
  Value order = argsort(n, scores, /*descending=*/true);
  Value boxes = measureBoxes(n, n.input(Boxes));

  // Each list writes all of its room, and the next begins where its boxes end.
  int64_t bound = multiplySizes(lists.highest(), room);
  Value classes = n.index(Size::max(shape[1], 1));
  Values start = {n.splat(integer, {bound, 3}, 0), n.index(0)};
  Values end =
      buildFor(n, n.index(lists), start, [&](Value list, ValueRange state) {
        Value image = n.div(list, classes);
        Value kind = n.binary(ScalarOp::Rem, list, classes);
        auto ofList = [&](Value x) {
          return readRow(n, readRow(n, x, image), kind);
        };
        auto [numbers, kept] =
            suppress(n, readRow(n, boxes, image), ofList(order), ofList(counts),
                     wanted, threshold, room);
        Value rows = stack(
            n, {n.broadcast(image, room), n.broadcast(kind, room), numbers}, 1);
        return Values{
            n.dynamicUpdateSlice(state[0], rows, {state[1], n.index(0)}),
            n.add(state[1], kept)};
      });
  n.yield(n.sliceAxis(end[0], 0, 0, n.nameSize(end[1], 0, bound)));
}

OpFamily getSelectionOps() {
  static const OpEntry ops[] = {
      {"Compress", 9, 2, convertCompress, "axis"},
      {"NonMaxSuppression", 10, 5, convertNonMaxSuppression,
       "center_point_box"},
      {"NonZero", 9, 1, convertNonZero},
      {"Unique", 11, 1, convertUnique, "axis sorted",
       "All NaNs are one value."},
  };
  return ops;
}

} // namespace gcomp::onnx
