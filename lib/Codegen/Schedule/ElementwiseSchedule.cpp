//===- ElementwiseSchedule.cpp - Vectors along runs, or squares -----------===//

#include "KernelOps.h"
#include "Schedule/Nests.h"

#include "gcomp/Dialect/Graph/ElementwiseOps.h"

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

/// Long runs are cut into units of this many elements, for threads to share.
constexpr int64_t unitLength = 4096;
/// A window takes about this many registers, when it shares with its neighbour.
constexpr int64_t registersPerWindow = 4;
/// Rows a power of two apart share a set of the cache, which holds this many.
constexpr int64_t minColumnLength = 8;
/// Cache lines are fetched in pairs.
constexpr int64_t fetchedBytes = 128;

/// How many of the `runs` are windows that lie side by side; 1 if unknown.
static int64_t windowsPerLine(Block &body, int64_t runs) {
  for (Operation &op : body)
    if (auto windows = op.getAttrOfType<IntegerAttr>(windowsAttr))
      return runs % windows.getInt() == 0 ? windows.getInt() : 1;
  return 1;
}

/// An input, or one op on inputs, such as a bias. Each lane repeats that op.
static bool isWorthTurning(Value source) {
  Operation *op = source.getDefiningOp();
  return !op ||
         (isa<AddOp, MulOp>(op) && llvm::all_of(op->getOperands(), isStored));
}

/// Turns the views in which a run is a column of a matrix in memory,
/// with at least `lanes` rows and columns. Null if there are none.
static SquaresAttr scheduleSquares(NestRequest request, int64_t run,
                                   int64_t lanes) {
  if (lanes == 1 || run < lanes)
    return {};
  SmallVector<int64_t> turned;
  int64_t height = 0;
  for (auto view : request.kernel.getBody().getOps<ViewOp>()) {
    ArrayRef<int64_t> sizes = view.getSizes().take_back(2);
    if (isWorthTurning(view.getSource()) &&
        countOf(view) == countOf(request.piece.source) && sizes.size() == 2 &&
        sizes[0] >= lanes && sizes[1] == run &&
        view.getStrides().take_back(2)[0] == 1 &&
        view.getStrides().back() > 1 &&
        std::ssize(turned) < maxStagedVectors / lanes &&
        (turned.empty() || height == sizes[0])) {
      turned.push_back(request.kernel.getPositionOf(view));
      height = sizes[0];
    }
  }
  if (turned.empty())
    return {};
  return SquaresAttr::get(request.kernel.getContext(), lanes, height, run,
                          turned);
}

/// Whether every view has the lanes of a vector side by side, or all equal.
static bool hasDenseViews(Block &body) {
  return llvm::all_of(body.getOps<ViewOp>(), [](ViewOp view) {
    return llvm::is_contained({0, 1}, view.getMap().innerStride());
  });
}

/// Narrow types have the lanes of f32, so it takes several vectors of them to
/// fill a register, and a mere copy is otherwise mostly its loop's counting.
/// Any op with loops or lanes of its own gains nothing by it.
static int64_t vectorsPerStep(Block &body, Value source) {
  auto movesVectors = [](Operation *op) {
    if (auto gather = dyn_cast<GatherOp>(op))
      return AxisSplit(gather.getData(), gather.getAxis()).inner > 1;
    return !isa<ReduceOp, ContractionOp>(op);
  };
  bool plain = hasDenseViews(body) &&
               llvm::all_of(body.getOps<TensorOp>(), movesVectors);
  if (!plain)
    return 1;
  if (elementwiseSlots(body) == 0)
    return maxVectorsAtOnce;
  int64_t narrowest = elementBytes(elementOf(source));
  for (Value input : body.getArguments())
    narrowest = std::min(narrowest, elementBytes(elementOf(input)));
  return static_cast<int64_t>(sizeof(float)) / narrowest;
}

/// In f32, `tanh` and `erf` are four chains each, so two vectors of them
/// already fill the pipelines and the registers.
static int64_t vectorsPerExpression(Block &body) {
  bool rational =
      llvm::any_of(body.getOps<ElementwiseOp>(), [](ElementwiseOp op) {
        return llvm::is_contained({ScalarOp::Tanh, ScalarOp::Erf},
                                  op.getScalarOp()) &&
               !elementOf(op->getResult(0)).isF64();
      });
  return rational ? 2 : vectorsInFlight(elementwiseSlots(body));
}

/// A reduction down columns should use all that it fetches,
/// as a long one has pushed it out by the time of the next vector.
static int64_t vectorsPerTerm(NestRequest request, int64_t lanes) {
  Block &body = request.kernel.getBody().front();
  for (auto op : body.getOps<ReduceOp>())
    if (ArrayRef<int64_t> shape = shapeOf(op->getOperand(0));
        shape[2] >= lanes && shape[1] >= minColumnLength &&
        !op->hasAttr(windowsAttr) && hasDenseViews(body))
      return fetchedBytes / request.vectorBytes;
  return 1;
}

Attribute scheduleElementwise(NestRequest request) {
  Block &body = request.kernel.getBody().front();
  Value source = request.piece.source;
  int64_t lanes = request.lanesFor(source);
  int64_t run = chooseRun(request.piece);
  if (SquaresAttr squares = scheduleSquares(request, run, lanes))
    return squares;
  run = alignRun(run, extentsOf(request.kernel, request.piece));
  if (request.costs.machine.compactCode)
    return VectorsAttr::get(source.getContext(), lanes, run, unitLength, 1, 1);
  // Neighbouring windows are computed together, and so load each element and
  // each weight once.
  int64_t line = lanes > 1 ? windowsPerLine(body, countOf(source) / run) : 1;
  int64_t group = evenPart(line, request.costs.machine.vectorRegisters /
                                     registersPerWindow);
  if (lanes > 1 && line == 1)
    lanes *= vectorsAtOnce(
        std::max({vectorsPerExpression(body), vectorsPerStep(body, source),
                  vectorsPerTerm(request, lanes)}),
        run / lanes);
  return VectorsAttr::get(source.getContext(), lanes, run, unitLength, line,
                          group);
}

} // namespace gcomp
