//===- WinogradEmitter.cpp - The transforms of image patches --------------===//
//
// These match the transform of the filter in Lower/Winograd.cpp.
//
//===----------------------------------------------------------------------===//

#include "Emit/KernelEmitter.h"
#include "WinogradPoints.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

constexpr double p = winogradNear;
constexpr double q = winogradFar;

/// B^T d, for 4 or 6 inputs.
static Values transformInputs(CodeBuilder &b, const Values &d) {
  if (d.size() == 4)
    return {b.sub(d[0], d[2]), b.add(d[1], d[2]), b.sub(d[2], d[1]),
            b.sub(d[1], d[3])};
  Value evenAtP = b.mulAdd(d[2], -q * q, d[4]);
  Value oddAtP = b.mulAdd(d[1], -q * q, d[3]);
  Value evenAtQ = b.mulAdd(d[2], -p * p, d[4]);
  Value oddAtQ = b.mulAdd(d[1], -p * p, d[3]);
  auto atEnd = [&](size_t i) {
    return b.mulAdd(d[i], p * p * q * q,
                    b.mulAdd(d[i + 2], -(p * p + q * q), d[i + 4]));
  };
  return {atEnd(0),
          b.mulAdd(oddAtP, p, evenAtP),
          b.mulAdd(oddAtP, -p, evenAtP),
          b.mulAdd(oddAtQ, q, evenAtQ),
          b.mulAdd(oddAtQ, -q, evenAtQ),
          atEnd(1)};
}

/// A^T m, for 4 or 6 products.
static Values transformProducts(CodeBuilder &b, const Values &m) {
  Value evenAtP = b.add(m[1], m[2]);
  Value oddAtP = b.sub(m[1], m[2]);
  if (m.size() == 4)
    return {b.add(m[0], evenAtP), b.sub(oddAtP, m[3])};
  Value evenAtQ = b.add(m[3], m[4]);
  Value oddAtQ = b.sub(m[3], m[4]);
  return {b.add(b.add(m[0], evenAtP), evenAtQ),
          b.mulAdd(oddAtQ, q, b.mul(oddAtP, p)),
          b.mulAdd(evenAtQ, q * q, b.mul(evenAtP, p * p)),
          b.mulAdd(oddAtQ, q * q * q, b.mulAdd(oddAtP, p * p * p, m[5]))};
}

/// Applies `transform` to the columns of a square that `read` gives, then to
/// its rows, each of which goes to `write`.
static void transformSquare(CodeBuilder &b, int64_t side,
                            Values (*transform)(CodeBuilder &, const Values &),
                            function_ref<Value(int64_t, int64_t)> read,
                            function_ref<void(int64_t, const Values &)> write) {
  SmallVector<Values> rows;
  for (int64_t x = 0; x < side; ++x) {
    Values column;
    for (int64_t y = 0; y < side; ++y)
      column.push_back(read(y, x));
    column = transform(b, column);
    rows.resize(column.size());
    for (auto [row, value] : llvm::zip(rows, column))
      row.push_back(value);
  }
  for (auto [y, row] : llvm::enumerate(rows))
    write(static_cast<int64_t>(y), transform(b, row));
}

namespace {
/// A coordinate that may lie outside the image.
struct Coordinate {
  /// Always inside.
  Index index;
  /// Null if that is known.
  Value isInside;
};
} // namespace

static SmallVector<Coordinate> locate(LoopBuilder &b, const Index &first,
                                      int64_t count, int64_t size) {
  SmallVector<Coordinate> coordinates;
  for (int64_t i = 0; i < count; ++i) {
    Index index = first + i;
    if (index.lowest() >= 0 && index.highest() < size) {
      coordinates.push_back({index, nullptr});
      continue;
    }
    Value position = b.valueOf(index);
    Value inside = b.below(position, size);
    coordinates.push_back(
        {b.variable(b.select(inside, position, 0), size), inside});
  }
  return coordinates;
}

/// Runs `body` on the number and the coordinates of each patch that is needed.
static void forEachPatch(KernelEmitter &kernel, Value patches,
                         const Extents &needed,
                         function_ref<void(Index, ArrayRef<Index>)> body) {
  ArrayRef<int64_t> shape = shapeOf(patches);
  SmallVector<LiveUnits> live = kernel.reader.findLiveAxes(needed, shape);
  kernel.forEachLive(LiveUnits::join(ArrayRef(live).take_front(3)),
                     [&](const Index &patch) {
                       body(patch, kernel.b.split(patch, shape.take_front(3)));
                     });
}

void emitWinogradInput(KernelEmitter &kernel, WinogradInputOp op) {
  LoopBuilder &b = kernel.b;
  ArrayRef<int64_t> image = shapeOf(op.getImage());
  int64_t tile = op.getTile();
  int64_t side = tile + 2;
  int64_t channels = image[3];
  forEachPatch(
      kernel, op, extentsOf(kernel.getOp(), Piece::whole(op)),
      [&](const Index &patch, ArrayRef<Index> at) {
        auto ys = locate(b, at[1] * tile - op.getLow()[0], side, image[1]);
        auto xs = locate(b, at[2] * tile - op.getLow()[1], side, image[2]);
        b.forEachVector(
            channels, kernel.lanesFor(b.f32()), [&](const Index &c) {
              auto read = [&](int64_t y, int64_t x) {
                Index pixel =
                    (at[0] * image[1] + ys[y].index) * image[2] + xs[x].index;
                Value value =
                    kernel.reader.read(op.getImage(), pixel * channels + c);
                for (Value inside : {ys[y].isInside, xs[x].isInside})
                  if (inside)
                    value = b.select(b.splat(inside, c.lanes()), value, 0);
                return value;
              };
              transformSquare(b, side, transformInputs, read,
                              [&](int64_t y, const Values &row) {
                                for (int64_t x = 0; x < side; ++x)
                                  kernel.write(Piece::whole(op),
                                               ((patch * side + y) * side + x) *
                                                       channels +
                                                   c,
                                               row[x]);
                              });
            });
      });
}

void emitWinogradOutput(KernelEmitter &kernel, const Piece &piece,
                        WinogradOutputOp op) {
  LoopBuilder &b = kernel.b;
  ArrayRef<int64_t> image = shapeOf(op);
  int64_t tile = op.getTile();
  int64_t side = tile + 2;
  int64_t channels = image[3];
  auto ifInside = [&](const Coordinate &at, function_ref<void()> body) {
    return at.isInside ? b.when(at.isInside, body) : body();
  };
  Extents needed =
      neededOf(op.getPatchesMutable(), extentsOfAnchor(kernel.getOp(), piece));
  forEachPatch(
      kernel, op.getPatches(), needed,
      [&](const Index &patch, ArrayRef<Index> at) {
        auto ys = locate(b, at[1] * tile, tile, image[1]);
        auto xs = locate(b, at[2] * tile, tile, image[2]);
        b.forEachVector(
            channels, kernel.lanesFor(b.f32()), [&](const Index &c) {
              auto read = [&](int64_t y, int64_t x) {
                return kernel.reader.read(
                    op.getPatches(),
                    ((patch * side + y) * side + x) * channels + c);
              };
              auto writeRow = [&](int64_t y, const Values &row) {
                Index first = (at[0] * image[1] + ys[y].index) * image[2];
                ifInside(ys[y], [&] {
                  for (int64_t x = 0; x < tile; ++x)
                    ifInside(xs[x], [&] {
                      kernel.finish(op, piece,
                                    (first + xs[x].index) * channels + c,
                                    row[x]);
                    });
                });
              };
              transformSquare(b, side, transformProducts, read, writeRow);
            });
      });
}

} // namespace gcomp
