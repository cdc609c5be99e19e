//===- TripCount.cpp - What follows from a loop's counters ----------------===//
//
// Runs just the part of the body that the condition or a result depends on,
// which is mostly a counter or two.
//
//===----------------------------------------------------------------------===//

#include "TripCount.h"

#include "../GraphImporter.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {
namespace {

/// What one value in the body of a loop depends on.
class Counters {
public:
  Counters(Block &body, ValueRange next, Value root)
      : body(body), next(next), root(root) {}

  /// False if `root` depends on data.
  bool collect(NodeBuilder &n, ValueRange initial);
  /// Runs trip `number`, and gives `root`; nothing if an op fails.
  std::optional<HostTensor> run(int64_t number);
  /// What a trip costs, in ops on scalars.
  int64_t getWork() const { return work; }

private:
  Block &body;
  ValueRange next;
  Value root;
  /// In the order of the body.
  SmallVector<Operation *> ops;
  SmallVector<BlockArgument> carried;
  DenseMap<Value, HostTensor> values;
  int64_t work = 1;
};

} // namespace

bool Counters::collect(NodeBuilder &n, ValueRange initial) {
  // An op on this many elements takes about twice as long as one on a scalar.
  constexpr int64_t elementsPerOp = 64;
  SetVector<Value> reached;
  reached.insert(root);
  for (size_t i = 0; i < reached.size(); ++i) {
    Value value = reached[i];
    Operation *op = value.getDefiningOp();
    if (std::optional<HostTensor> known = n.evaluate(value)) {
      values.try_emplace(value, *known);
    } else if (value.getParentBlock() != &body || (op && !isa<TensorOp>(op))) {
      return false;
    } else if (op) {
      ops.push_back(op);
      reached.insert_range(op->getOperands());
      work += 1 + (totalOf(value).highest() / elementsPerOp);
    } else if (value != body.getArgument(0)) {
      carried.push_back(cast<BlockArgument>(value));
      unsigned slot = carried.back().getArgNumber() - 1;
      std::optional<HostTensor> first = n.evaluate(initial[slot]);
      if (!first)
        return false;
      values.try_emplace(value, *first);
      reached.insert(next[slot]);
      ++work;
    }
  }
  llvm::sort(ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return true;
}

std::optional<HostTensor> Counters::run(int64_t number) {
  auto read = [&](Value value) { return values.at(value); };
  Value counter = body.getArgument(0);
  values.insert_or_assign(counter, HostTensor::ofInts(typeOf(counter), number));
  for (Operation *op : ops) {
    std::optional<HostTensor> result =
        evaluateOp(op, llvm::map_to_vector<2>(op->getOperands(), read));
    if (!result)
      return std::nullopt;
    values.insert_or_assign(op->getResult(0), *result);
  }
  HostTensor found = read(root);
  auto updates = llvm::map_to_vector<2>(carried, [&](BlockArgument argument) {
    return read(next[argument.getArgNumber() - 1]);
  });
  for (auto [argument, update] : llvm::zip_equal(carried, updates))
    values.insert_or_assign(argument, update);
  return found;
}

std::optional<int64_t> findTripCount(NodeBuilder &n, Block &body,
                                     ValueRange initial, ValueRange next,
                                     Value proceed, int64_t limit) {
  Counters counters(body, next, proceed);
  if (!counters.collect(n, initial))
    return std::nullopt;
  for (int64_t number = 0; number < limit; ++number) {
    if (!n.getImporter().getBudget().spendOnCounting(counters.getWork()))
      return std::nullopt;
    std::optional<HostTensor> proceeds = counters.run(number);
    if (!proceeds)
      return std::nullopt;
    if (proceeds->getInt(0) == 0)
      return number + 1;
  }
  return limit;
}

std::optional<HostTensor> findResult(NodeBuilder &n, Block &body,
                                     ValueRange initial, ValueRange next,
                                     Value result, int64_t trips, bool stacks) {
  Counters counters(body, next, result);
  if (!isTensor(result.getType()) || !counters.collect(n, initial))
    return std::nullopt;
  int64_t work =
      multiplySizes(trips, std::max(counters.getWork(),
                                    stacks ? totalOf(result).highest() : 0));
  if (work > Budget::maxUnrolled ||
      !n.getImporter().getBudget().spendOnCounting(work))
    return std::nullopt;
  std::optional<HostTensor> last;
  std::vector<char> rows;
  for (int64_t number = 0; number < trips; ++number) {
    last = counters.run(number);
    if (!last)
      return std::nullopt;
    if (stacks)
      llvm::append_range(rows, last->expand().getBytes());
  }
  if (!stacks)
    return last;
  return HostTensor::create(
      getTensorType(joinSizes({trips, sizesOf(result)}), elementOf(result)),
      [&](MutableArrayRef<char> bytes) { llvm::copy(rows, bytes.begin()); });
}

} // namespace gcomp::onnx
