//===- ElementwiseEmitter.cpp - One vector after another ------------------===//

#include "Emit/KernelEmitter.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

// Interleaving the halves once for each bit of their number swaps the row and
// the lane.
Values transposeSquare(CodeBuilder &b, Values rows) {
  int64_t side = std::ssize(rows);
  std::array<SmallVector<int64_t>, 2> interleaved;
  for (int64_t lane = 0; lane < side; ++lane)
    interleaved[2 * lane / side].append({lane, lane + side});
  for (int64_t round = side; round > 1; round /= 2) {
    Values next;
    for (int64_t i = 0; i < side / 2; ++i)
      for (ArrayRef<int64_t> half : interleaved)
        next.push_back(b.shuffle(rows[i], rows[i + side / 2], half));
    rows = std::move(next);
  }
  return rows;
}

/// Works in squares, which are loaded along the rows of the transposed inputs
/// and turned in registers. The edges are read with a stride.
void emitSquares(KernelEmitter &kernel, const Piece &piece,
                 exec::SquaresAttr nest) {
  LoopBuilder &b = kernel.b;
  int64_t lanes = nest.getLanes();
  int64_t height = nest.getHeight();
  int64_t run = nest.getRun();
  Values views;
  for (int64_t position : nest.getTurned())
    views.push_back(kernel.getOp().getOpAt(position)->getResult(0));
  Value turned = kernel.getStagingArea();
  auto bufferOf = [&](size_t view) {
    return b.advance(turned, b.f64(), b.i64(view * lanes * lanes));
  };

  auto emitSquare = [&](const Index &corner, int64_t rows) {
    bool isWhole = rows == lanes && corner.lanes() == lanes;
    auto squares = ArrayRef(views).take_front(isWhole ? views.size() : 0);
    for (auto [i, view] : llvm::enumerate(squares)) {
      Values columns;
      for (int64_t lane = 0; lane < lanes; ++lane)
        columns.push_back(kernel.reader.read(
            view, corner.atLane(lane) + Index::ramp(lanes) * run));
      columns = transposeSquare(b, columns);
      for (int64_t row = 0; row < lanes; ++row)
        b.storeAt(columns[row], bufferOf(i), Index::ramp(lanes) + row * lanes);
    }
    b.forEach(rows, [&](const Index &row) {
      Index at = corner + row * run;
      for (auto [i, view] : llvm::enumerate(squares))
        kernel.reader.remember(view, at,
                               b.loadAt(bufferOf(i),
                                        b.registerType(elementOf(view)),
                                        row * lanes + Index::ramp(lanes)));
      kernel.write(piece, at, kernel.reader.read(piece.source, at));
    });
  };
  SmallVector<LiveUnits> live = kernel.findLive(
      piece, {countOf(piece.source) / (height * run), height, run});
  kernel.forEachUnit(
      {live[0], live[1].inParts(b, lanes)}, [&](ArrayRef<Index> at) {
        b.withPart(at[1], height, lanes, [&](const Index &top, int64_t rows) {
          b.forEachVector(
              run, lanes,
              [&](const Index &i) {
                emitSquare((at[0] * height + top) * run + i, rows);
              },
              live[2].end(b));
        });
      });
}

void emitVectors(KernelEmitter &kernel, const Piece &piece,
                 exec::VectorsAttr nest) {
  LoopBuilder &b = kernel.b;
  int64_t run = nest.getRun();
  int64_t line = nest.getLine();
  SmallVector<LiveUnits> live =
      kernel.findLive(piece, {countOf(piece.source) / run / line, line, run});
  Value end = live[2].end(b);
  live[1] = live[1].inParts(b, nest.getGroup());
  live[2] = live[2].inParts(b, nest.getLength());

  auto emitRuns = [&](const Index &first, int64_t count, const Index &start,
                      int64_t length) {
    b.forEachVector(
        length, nest.getLanes(),
        [&](const Index &i) {
          Values results;
          for (int64_t r = 0; r < count; ++r)
            results.push_back(
                kernel.reader.read(piece.source, first + r * run + i));
          for (int64_t r = 0; r < count; ++r)
            kernel.write(piece, first + r * run + i, results[r]);
        },
        end ? b.clamp(b.sub(end, b.valueOf(start)), length) : Value());
  };
  kernel.forEachUnit(live, [&](ArrayRef<Index> at) {
    b.withPart(at[1], line, nest.getGroup(),
               [&](const Index &window, int64_t count) {
                 b.withPart(at[2], run, nest.getLength(),
                            [&](const Index &start, int64_t length) {
                              emitRuns((at[0] * line + window) * run + start,
                                       count, start, length);
                            });
               });
  });
}

} // namespace gcomp
