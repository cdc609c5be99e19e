//===- KnownSum.cpp - Sums of indices that are constant -------------------===//

#include "Idioms.h"

#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// Exporters spend a handful of ops on a bound; the search gives up after this
/// many, since shared operands could make it exponential.
constexpr int maxTermsVisited = 256;

/// Products and sums wrap, as those of the graph do.
static int64_t wrappingProduct(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) *
                              static_cast<uint64_t>(b));
}

static int64_t wrappingSum(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) +
                              static_cast<uint64_t>(b));
}

/// The element that `term` is a copy of, if its op only moves elements.
static std::optional<Term> findSource(NodeBuilder &n, Operation *op,
                                      Term term) {
  Value x = op->getOperand(0);
  auto at = [&](Value tensor, int64_t position) {
    return Term{tensor, position, term.factor};
  };
  if (isa<ReshapeOp>(op) || (isa<CastOp>(op) && isInteger(elementOf(x)) &&
                             elementOf(term.tensor).isSignlessInteger(64)))
    return at(x, term.position);
  if (isa<BroadcastOp>(op) && countOf(x) == 1)
    return at(x, 0);
  if (rankOf(x) != 1)
    return std::nullopt;
  if (auto slice = dyn_cast<SliceOp>(op))
    return at(x, slice.getStarts()[0] +
                     (term.position * valuesOr(slice.getSteps(), 1, 1)[0]));
  if (isa<ConcatOp>(op)) {
    int64_t position = term.position;
    for (Value part : op->getOperands()) {
      if (position < countOf(part))
        return at(part, position);
      position -= countOf(part);
    }
  }
  if (auto gather = dyn_cast<GatherOp>(op)) {
    if (std::optional<HostTensor> indices = n.evaluate(gather.getIndices())) {
      int64_t index = indices->getInt(term.position);
      if (index >= -countOf(x) && index < countOf(x))
        return at(x, index < 0 ? index + countOf(x) : index);
    }
  }
  return std::nullopt;
}

/// The terms that add up to `term`; none if its op is not linear.
static SmallVector<Term, 2> expand(NodeBuilder &n, Term term) {
  Operation *op = term.tensor.getDefiningOp();
  if (!op || op->getNumOperands() == 0 ||
      !llvm::all_of(op->getOperandTypes(), isTensor))
    return {};
  if (std::optional<Term> source = findSource(n, op, term))
    return {*source};
  if (!isa<AddOp, SubOp, MulOp, NegOp>(op))
    return {};

  SmallVector<Term, 2> parts;
  for (Value operand : op->getOperands()) {
    if (countOf(operand) != 1 && countOf(operand) != countOf(term.tensor))
      return {};
    parts.push_back(
        {operand, countOf(operand) == 1 ? 0 : term.position, term.factor});
  }
  if (isa<SubOp, NegOp>(op))
    parts.back().factor = wrappingProduct(term.factor, -1);
  if (!isa<MulOp>(op))
    return parts;
  for (int side : {0, 1}) {
    if (std::optional<HostTensor> scale = n.evaluate(parts[side].tensor)) {
      Term other = parts[1 - side];
      other.factor =
          wrappingProduct(term.factor, scale->getInt(parts[side].position));
      return {other};
    }
  }
  return {};
}

std::optional<int64_t> findKnownSum(NodeBuilder &n, ArrayRef<Term> terms) {
  SmallVector<Term> pending(terms);
  DenseMap<std::pair<Value, int64_t>, int64_t> unknownFactors;
  int64_t sum = 0;
  for (int visited = 0; !pending.empty(); ++visited) {
    if (n.failed() || visited == maxTermsVisited)
      return std::nullopt;
    Term term = pending.pop_back_val();
    if (std::optional<HostTensor> known = n.evaluate(term.tensor)) {
      sum = wrappingSum(
          sum, wrappingProduct(term.factor, known->getInt(term.position)));
    } else if (SmallVector<Term, 2> parts = expand(n, term); !parts.empty()) {
      pending.append(parts);
    } else {
      int64_t &factor = unknownFactors[{term.tensor, term.position}];
      factor = wrappingSum(factor, term.factor);
    }
  }
  for (const auto &unknown : unknownFactors)
    if (unknown.second != 0)
      return std::nullopt;
  return sum;
}

} // namespace gcomp::onnx
