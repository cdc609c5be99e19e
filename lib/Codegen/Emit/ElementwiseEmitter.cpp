//===- ElementwiseEmitter.cpp - One vector after another ------------------===//

#include "Emit/KernelEmitter.h"

using namespace mlir;
using namespace gcomp::graph;
using llvm::divideCeilSigned;

namespace gcomp {

/// Long runs are cut into units of this many elements, for threads to share.
constexpr int64_t unitLength = 4096;
/// A window takes about this many registers, when it shares with its neighbour.
constexpr int64_t registersPerWindow = 4;
/// A core cannot look far enough ahead to overlap passes through a long
/// expression. So for each this many instructions, one more vector goes through
/// them at once, provided that a run still takes a few rounds.
constexpr int64_t costPerVectorInFlight = 16;
constexpr int64_t minRounds = 4;

/// How many runs of `piece` are windows that lie side by side; 1 if unknown.
static int64_t windowsPerRow(KernelEmitter &kernel, int64_t runs) {
  for (Operation &op : kernel.getBody())
    if (auto windows = op.getAttrOfType<IntegerAttr>(exec::windowsAttr))
      return runs % windows.getInt() == 0 ? windows.getInt() : 1;
  return 1;
}

/// The views of inputs in which a run is a column of a matrix in memory, with
/// at least `lanes` rows and columns. All have the first one's number of
/// columns.
static SmallVector<exec::ViewOp> findTransposes(KernelEmitter &kernel,
                                                const Piece &piece, int64_t run,
                                                int64_t lanes) {
  SmallVector<exec::ViewOp> found;
  if (lanes == 1 || run < lanes)
    return found;
  for (auto view : kernel.getBody().getOps<exec::ViewOp>()) {
    ArrayRef<int64_t> sizes = view.getSizes().take_back(2);
    if (isa<BlockArgument>(view.getSource()) &&
        countOf(view) == countOf(piece.source) && sizes.size() == 2 &&
        sizes[0] >= lanes && sizes[1] == run &&
        view.getStrides().take_back(2)[0] == 1 &&
        view.getStrides().back() > 1 &&
        std::ssize(found) < KernelEmitter::maxStagedVectors / lanes &&
        (found.empty() || found[0].getSizes().take_back(2) == sizes))
      found.push_back(view);
  }
  return found;
}

/// Transposes a square of vectors: interleaving the halves once for each bit of
/// their number swaps the row and the lane.
static Values transposeSquare(CodeBuilder &b, Values rows) {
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
static void emitSquares(KernelEmitter &kernel, const Piece &piece,
                        MutableArrayRef<exec::ViewOp> views, int64_t lanes) {
  LoopBuilder &b = kernel.b;
  int64_t height = views[0].getSizes().take_back(2)[0];
  int64_t run = views[0].getSizes().back();
  Value turned = kernel.getStagingArea();
  auto bufferOf = [&](size_t view) {
    return b.advance(turned, b.f64(), b.i64(view * lanes * lanes));
  };

  auto emitSquare = [&](const Index &corner, int64_t rows) {
    bool isWhole = rows == lanes && corner.lanes() == lanes;
    auto squares = views.take_front(isWhole ? views.size() : 0);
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
  Shape units = {countOf(piece.source) / (height * run),
                 divideCeilSigned(height, lanes)};
  kernel.forEachUnit(product(units), [&](const Index &unit) {
    SmallVector<Index> at = b.split(unit, units);
    b.withPart(at[1], height, lanes, [&](const Index &top, int64_t rows) {
      b.forEachVector(run, lanes, [&](const Index &i) {
        emitSquare((at[0] * height + top) * run + i, rows);
      });
    });
  });
}

void emitElementwise(KernelEmitter &kernel, const Piece &piece) {
  LoopBuilder &b = kernel.b;
  int64_t lanes = kernel.lanesFor(elementOf(piece.source));
  int64_t run = kernel.chooseRun(piece);
  if (auto views = findTransposes(kernel, piece, run, lanes); !views.empty())
    return emitSquares(kernel, piece, views, lanes);
  int64_t runs = countOf(piece.source) / run;
  // Neighbouring windows are computed together, and so load each element and
  // each weight once.
  int64_t row = lanes > 1 ? windowsPerRow(kernel, runs) : 1;
  int64_t groups =
      divideCeilSigned(row, b.getIsa().vectorRegisters / registersPerWindow);
  int64_t group = divideCeilSigned(row, groups);
  if (lanes > 1 && row == 1)
    lanes *= static_cast<int64_t>(llvm::bit_floor<uint64_t>(std::clamp<int64_t>(
        std::min(kernel.elementwiseCost() / costPerVectorInFlight,
                 run / lanes / minRounds),
        1, TensorReader::maxVectorsAtOnce)));
  Shape units = {runs / row, groups, divideCeilSigned(run, unitLength)};

  auto emitRuns = [&](const Index &first, int64_t count, int64_t length) {
    b.forEachVector(length, lanes, [&](const Index &i) {
      Values results;
      for (int64_t r = 0; r < count; ++r)
        results.push_back(
            kernel.reader.read(piece.source, first + r * run + i));
      for (int64_t r = 0; r < count; ++r)
        kernel.write(piece, first + r * run + i, results[r]);
    });
  };
  kernel.forEachUnit(product(units), [&](const Index &unit) {
    SmallVector<Index> at = b.split(unit, units);
    b.withPart(at[1], row, group, [&](const Index &window, int64_t count) {
      b.withPart(
          at[2], run, unitLength, [&](const Index &start, int64_t length) {
            emitRuns((at[0] * row + window) * run + start, count, length);
          });
    });
  });
}

} // namespace gcomp
