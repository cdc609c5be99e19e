//===- Bounded.cpp - Tensors whose length follows from data ---------------===//

#include "Bounded.h"

#include "../Advice.h"
#include "../GraphImporter.h"
#include "../Ops/Idioms.h"
#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

bool isBounded(Value value) {
  auto type = value ? dyn_cast<RankedTensorType>(value.getType()) : nullptr;
  return type && !type.hasStaticShape();
}

Bounded Bounded::of(Value value) {
  if (!isBounded(value))
    return {value};
  Operation *wrapper = value.getDefiningOp();
  Ints shape = shapeOf(value);
  return {wrapper->getOperand(0),
          llvm::find(shape, ShapedType::kDynamic) - shape.begin(),
          wrapper->getOperand(1)};
}

Value Bounded::wrap(NodeBuilder &n) const {
  if (!length || n.failed() || getBound() == 0)
    return data;
  if (std::optional<HostTensor> known = n.evaluate(length))
    return n.sliceAxis(data, axis, 0, known->getInt(0));
  ArrayRef<Value> operands = n.getOperands();
  const Value *source = llvm::find_if(operands, isBounded);
  Shape shape(shapeOf(data));
  shape[axis] = ShapedType::kDynamic;
  return UnrealizedConversionCastOp::create(
             n, source == operands.end() ? n.getLoc() : source->getLoc(),
             RankedTensorType::get(shape, elementOf(data)), {data, length})
      .getResult(0);
}

Value Bounded::mask(NodeBuilder &n, double fill) const {
  if (!length || n.failed())
    return data;
  Value positions = alongAxis(n, n.iota({getBound()}), axis, rankOf(data));
  return n.select(n.lt(positions, length), data, fill);
}

void reportBounded(GraphImporter &importer, Value value, Location user,
                   const Twine &what) {
  Value length = Bounded::of(value).length;
  const Graph &graph = importer.getModel().graph;
  auto origin = llvm::find_if(graph.nodes, [&](const Node &node) {
    return importer.locate(node) == value.getLoc();
  });
  InFlightDiagnostic error = emitError(value.getLoc());
  error << "the shape of its result depends on data: its length "
        << (origin == graph.nodes.end()
                ? describeSources(length)
                : explainUnknown(length, graph, *origin));
  error.attachNote(user) << what + " needs a fixed shape";
}

namespace {
/// Runs the ops behind a size twice: on the lowest values, and on the highest.
class RangeFinder {
public:
  struct Ends {
    HostTensor lowest, highest;
  };

  explicit RangeFinder(NodeBuilder &n) : n(n) {}
  std::optional<Ends> find(Value value);

private:
  std::optional<Ends> compute(Value value);
  std::optional<Ends> findFlags(Value flags);

  NodeBuilder &n;
  /// Exporters spend some dozens of ops on a shape. This bounds the recursion.
  static constexpr size_t maxVisited = 512;
  DenseMap<Value, std::optional<Ends>> visited;
};
} // namespace

std::optional<RangeFinder::Ends> RangeFinder::find(Value value) {
  if (std::optional<HostTensor> known = n.evaluate(value))
    return Ends{*known, *known};
  if (visited.size() < maxVisited && visited.try_emplace(value).second) {
    std::optional<Ends> ends =
        isBool(elementOf(value)) ? findFlags(value) : compute(value);
    visited[value] = ends;
  }
  return visited.lookup(value);
}

/// Exporters compare a shape with -1 before they expand to it.
std::optional<RangeFinder::Ends> RangeFinder::findFlags(Value flags) {
  HostTensor never = HostTensor::splat(typeOf(flags), 0);
  if (auto equal = flags.getDefiningOp<EqOp>();
      equal && isInteger(elementOf(equal.getA()))) {
    std::optional<Ends> a = find(equal.getA());
    std::optional<Ends> b = find(equal.getB());
    if (a && b && countOf(flags) > 0 &&
        *llvm::min_element(a->lowest.getInts()) >
            *llvm::max_element(b->highest.getInts()))
      return Ends{never, never};
  }
  return Ends{never, HostTensor::splat(typeOf(flags), 1)};
}

std::optional<RangeFinder::Ends> RangeFinder::compute(Value value) {
  Operation *op = value.getDefiningOp();
  Type element = elementOf(value);
  if (!op ||
      !(element.isSignlessInteger(64) || element.isSignlessInteger(32)) ||
      !isa<AddOp, BroadcastOp, CastOp, ConcatOp, GatherOp, MinOp, MulOp,
           ReduceSumOp, ReshapeOp, SelectOp, SliceOp>(op))
    return std::nullopt;
  SmallVector<HostTensor> lows;
  SmallVector<HostTensor> highs;
  for (auto [i, operand] : llvm::enumerate(op->getOperands())) {
    std::optional<Ends> ends = find(operand);
    if (!ends)
      return std::nullopt;
    bool chooses =
        (isa<GatherOp>(op) && i == 1) || (isa<SelectOp>(op) && i == 0);
    if (chooses && ends->lowest.getInts() != ends->highest.getInts())
      return std::nullopt;
    if (isa<MulOp>(op) &&
        llvm::any_of(ends->lowest.getInts(), [](int64_t v) { return v < 0; }))
      return std::nullopt;
    lows.push_back(ends->lowest);
    highs.push_back(ends->highest);
  }
  std::optional<HostTensor> lowest = evaluateOp(op, lows);
  std::optional<HostTensor> highest = evaluateOp(op, highs);
  if (!lowest || !highest)
    return std::nullopt;
  return Ends{*lowest, *highest};
}

std::optional<Range> findRange(NodeBuilder &n, Value sizes) {
  if (n.failed() || !isTensor(sizes.getType()) ||
      !isInteger(elementOf(sizes)) || countOf(sizes) > maxRank)
    return std::nullopt;
  std::optional<RangeFinder::Ends> ends = RangeFinder(n).find(sizes);
  if (!ends)
    return std::nullopt;
  Range range{Shape(ends->lowest.getInts()), Shape(ends->highest.getInts())};
  for (auto [low, high] : llvm::zip_equal(range.lowest, range.highest))
    if (low != high && (low < 0 || low > high || high > maxElements))
      return std::nullopt;
  return range;
}

} // namespace gcomp::onnx
