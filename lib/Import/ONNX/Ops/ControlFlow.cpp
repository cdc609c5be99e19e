//===- ControlFlow.cpp - If, Loop and Scan --------------------------------===//

#include "../OpTable.h"
#include "Idioms.h"

#include "../Advice.h"
#include "../GraphImporter.h"
#include "TripCount.h"
#include "gcomp/Dialect/Graph/ControlOps.h"

#include <array>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

static void moveBlock(Block *block, Region &region) {
  region.getBlocks().splice(region.end(), block->getParent()->getBlocks(),
                            block);
}

static Value getCondition(NodeBuilder &n, Value value) {
  if (!n.expect(isTensor(value.getType()) && isBool(elementOf(value)) &&
                    countOf(value) == 1,
                "one bool as a condition, found " + describe(value)))
    return n.scalar(n.getI1Type(), 0);
  return n.reshape(value, {});
}

static std::optional<int64_t> findKnown(NodeBuilder &n, Value scalar) {
  if (std::optional<HostTensor> known = n.evaluate(scalar))
    return known->getInt(0);
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// If
//===----------------------------------------------------------------------===//

static StringRef getBranchName(bool taken) {
  return taken ? "then_branch" : "else_branch";
}

/// The outputs of a branch, with null for those that are not wanted, or nothing
/// after an error.
static std::optional<Values> importBranch(NodeBuilder &n, bool taken) {
  const Graph *body = n.graphAttr(getBranchName(taken));
  if (n.failed() ||
      !n.expect(body->outputs.size() >= n.outputCount(),
                "branches with " + Twine(n.outputCount()) + " outputs, found " +
                    Twine(body->outputs.size())))
    return std::nullopt;
  return n.getImporter().importBody(n, *body, {},
                                    [&](size_t i) { return n.wants(i); });
}

/// The same, at the end of `block`.
static std::optional<Values> importBranch(NodeBuilder &n, bool taken,
                                          Block *block) {
  OpBuilder::InsertionGuard guard(n);
  n.setInsertionPointToEnd(block);
  return importBranch(n, taken);
}

/// Makes it a failure at run time to take a branch that has `error`.
static void forbidBranch(NodeBuilder &n, Value cond, bool taken,
                         const Diagnostic &error) {
  std::string branch = "its " + getBranchName(taken).str();
  auto check = AssertOp::create(
      n, taken ? n.unary(ScalarOp::Not, cond) : cond,
      "node '" + n.getNode().name + "' takes " + branch +
          ", which does not fit the shapes that it was compiled for");
  Diagnostic warning(n.getLoc(), DiagnosticSeverity::Warning);
  warning << branch + " does not fit these shapes, so a call that takes it " +
                 "fails; the condition " + describeSources(cond);
  warning.attachNote(error.getLocation()) << error.str();
  n.getImporter().warnIfKept(check, std::move(warning));
}

static void yieldEither(NodeBuilder &n, Value cond, ArrayRef<Block *> blocks,
                        Values first, Values second) {
  llvm::erase(first, Value());
  llvm::erase(second, Value());
  for (auto [a, b] : llvm::zip(first, second))
    if (a.getType() != b.getType())
      n.failAsUnknown(cond, "the branches give " + describe(a) + " and " +
                                describe(b) + ", and the condition");
  if (n.failed())
    return;
  auto op = IfOp::create(n, ValueRange(first).getTypes(), cond);
  for (auto [block, values, region] :
       {std::tuple{blocks[0], &first, &op.getThenBody()},
        {blocks[1], &second, &op.getElseBody()}}) {
    OpBuilder::InsertionGuard guard(n);
    n.setInsertionPointToEnd(block);
    YieldOp::create(n, *values);
    moveBlock(block, *region);
  }
  Values outputs(n.outputCount());
  unsigned next = 0;
  for (auto [i, output] : llvm::enumerate(outputs))
    if (n.wants(i))
      output = op.getResult(next++);
  n.yield(outputs);
}

/// A model may hold a branch for each size of its input, and pick one by
/// another input. Then only one of them fits, and to take the other is the
/// caller's mistake. Any other error in a branch is gcomp's to report.
static void convertIf(NodeBuilder &n) {
  Value cond = getCondition(n, n.input(0));
  if (std::optional<int64_t> known = findKnown(n, cond)) {
    if (std::optional<Values> results = importBranch(n, *known != 0))
      n.yield(*results);
    else
      n.fail();
    return;
  }

  GraphImporter &importer = n.getImporter();
  std::array blocks = {importer.createScratchBlock(),
                       importer.createScratchBlock()};
  std::optional<Values> first = importBranch(n, true, blocks[0]);
  std::optional<Diagnostic> misfit;
  if (!first && importer.hasMisfit())
    misfit = importer.takeError();
  std::optional<Values> second;
  if (first || misfit)
    second = importBranch(n, false, blocks[1]);
  if (first && second) {
    yieldEither(n, cond, blocks, *first, *second);
    return;
  }
  if (first && importer.hasMisfit())
    misfit = importer.takeError();
  const std::optional<Values> &fitting = first ? first : second;
  if (!misfit || !fitting) {
    n.fail();
    return;
  }
  forbidBranch(n, cond, !first, *misfit);
  n.getInsertionBlock()->getOperations().splice(
      n.getInsertionPoint(), blocks[first ? 0 : 1]->getOperations());
  n.yield(*fitting);
}

//===----------------------------------------------------------------------===//
// What Loop and Scan share
//===----------------------------------------------------------------------===//

namespace {

/// What one trip gives.
struct Trip {
  /// Whether another may follow.
  Value proceed;
  Values carried;
  /// The rows of the scan outputs; null for those that are not wanted.
  Values rows;
};

/// Builds a native loop. A loop whose shapes differ between trips, such as one
/// that grows a sequence, is unrolled instead, if its trips are known.
class LoopBuilder {
public:
  /// Maps the trip's number and the carried values to the trip, or gives
  /// nothing after reporting an error.
  using Body = function_ref<std::optional<Trip>(Value, ValueRange)>;

  /// `count` is null if only the condition ends the loop.
  LoopBuilder(NodeBuilder &n, Value count, Value cond, Values initial,
              Body body)
      : n(n), count(count), cond(cond), initial(std::move(initial)),
        body(body) {}

  /// The last carried values, then the scan outputs. Empty if `n` has failed.
  Values build();

private:
  std::optional<int64_t> countTrips(const Trip &trip);
  void deduceCount(Block *block, Trip &trip);
  bool checkRollable(const Trip &trip);
  Values buildRolled(Block *block, const Trip &trip);
  ValueRange finishFor(Block *block, const Values &inputs, const Values &next);
  ValueRange finishWhile(Block *block, Value proceed, Values next);
  std::optional<bool> isTripDue(int64_t number, Value proceed);
  Values buildUnrolled(Diagnostic rolledError);

  NodeBuilder &n;
  Value count, cond;
  Values initial;
  Body body;
  /// By position, the results that deduceCount() found to be constants.
  SmallVector<std::pair<size_t, HostTensor>> known;
};

} // namespace

std::optional<int64_t> LoopBuilder::countTrips(const Trip &trip) {
  std::optional<bool> starts = isTripDue(0, cond);
  if (starts == false)
    return 0;
  if (starts == true && count && findKnown(n, trip.proceed) == 1)
    return findKnown(n, count);
  return std::nullopt;
}

/// Scan outputs need the number of trips. Where the condition gives it away,
/// this puts it in the condition's place. Results that follow from constants
/// stay known, as those of a copied loop do, and so can decide shapes.
void LoopBuilder::deduceCount(Block *block, Trip &trip) {
  // A loop this short is copied, which costs little, and also leaves known what
  // comes out of its branches and inner loops.
  constexpr int64_t maxCopiedTrips = 16;
  std::optional<int64_t> limit =
      count ? findKnown(n, count) : std::numeric_limits<int64_t>::max();
  if (!limit || findKnown(n, cond) != 1 || findKnown(n, trip.proceed) ||
      llvm::none_of(trip.rows, [](Value row) { return row != nullptr; }) ||
      ValueRange(initial).getTypes() != ValueRange(trip.carried).getTypes())
    return;
  std::optional<int64_t> trips =
      findTripCount(n, *block, initial, trip.carried, trip.proceed, *limit);
  if (!trips || *trips <= maxCopiedTrips)
    return;
  count = n.index(*trips);
  trip.proceed = cond;
  for (auto [i, result] :
       llvm::enumerate(llvm::concat<Value>(trip.carried, trip.rows)))
    if (n.wants(i))
      if (std::optional<HostTensor> value =
              findResult(n, *block, initial, trip.carried, result, *trips,
                         /*stacks=*/i >= initial.size()))
        known.emplace_back(i, *value);
}

bool LoopBuilder::checkRollable(const Trip &trip) {
  auto refuse = [&](const Twine &reason) {
    Value decider = count && !findKnown(n, count) ? count
                    : !findKnown(n, cond)         ? cond
                                                  : trip.proceed;
    n.emitError("the shape of its result depends on data: " + reason +
                ", and the number of trips " +
                n.getImporter().explainUnknown(decider));
    return false;
  };
  if (countTrips(trip) == 0)
    return true;
  for (auto [before, after] : llvm::zip_equal(initial, trip.carried))
    if (before.getType() != after.getType())
      return refuse("a carried value changes from " + describe(before) +
                    " to " + describe(after));
  if (llvm::any_of(trip.rows, [](Value row) { return row != nullptr; }) &&
      !countTrips(trip))
    return refuse("a scan output has a row for each trip");
  return true;
}

ValueRange LoopBuilder::finishFor(Block *block, const Values &inputs,
                                  const Values &next) {
  Value trips = findKnown(n, cond) == 1 ? count : n.select(cond, count, 0);
  auto loop =
      ForOp::create(n, ValueRange(inputs).getTypes(), n.fold(trips), inputs);
  OpBuilder::InsertionGuard guard(n);
  n.setInsertionPointToEnd(block);
  YieldOp::create(n, next);
  moveBlock(block, loop.getBody());
  return loop.getResults();
}

/// The loop carries the trip's number first, and the condition last.
ValueRange LoopBuilder::finishWhile(Block *block, Value proceed, Values next) {
  Values inputs = {n.index(0)};
  inputs.append(initial);
  inputs.push_back(cond);
  auto loop = WhileOp::create(n, ValueRange(inputs).getTypes(), inputs);
  OpBuilder::InsertionGuard guard(n);

  Block *test = n.createBlock(&loop.getCond(), {}, loop.getResultTypes(),
                              SmallVector<Location>(inputs.size(), n.getLoc()));
  Value due = test->getArguments().back();
  if (count && findKnown(n, count) != std::numeric_limits<int64_t>::max())
    due = n.both(due, n.lt(test->getArgument(0), count));
  YieldOp::create(n, due);

  block->addArgument(cond.getType(), n.getLoc());
  n.setInsertionPointToEnd(block);
  next.insert(next.begin(), n.add(block->getArgument(0), 1));
  next.push_back(proceed);
  YieldOp::create(n, next);
  moveBlock(block, loop.getBody());
  return loop.getResults().drop_front().drop_back();
}

Values LoopBuilder::buildRolled(Block *block, const Trip &trip) {
  std::optional<int64_t> trips = countTrips(trip);
  Values inputs = initial;
  Values next = trip.carried;
  for (Value row : trip.rows) {
    if (!row)
      continue;
    inputs.push_back(
        n.splat(elementOf(row), join({{trips.value_or(0)}, shapeOf(row)}), 0));
    if (trips == 0)
      continue;
    OpBuilder::InsertionGuard guard(n);
    n.setInsertionPointToEnd(block);
    Value rows = block->addArgument(inputs.back().getType(), n.getLoc());
    next.push_back(writeRow(n, rows, block->getArgument(0), row));
  }
  if (n.failed())
    return {};

  ValueRange last = inputs;
  if (trips != 0)
    last = count && findKnown(n, trip.proceed) == 1
               ? finishFor(block, inputs, next)
               : finishWhile(block, trip.proceed, next);
  Values results(last.take_front(initial.size()));
  for (size_t position = initial.size(); Value row : trip.rows)
    results.push_back(row ? last[position++] : Value());
  for (const auto &[i, value] : known)
    results[i] = n.constant(value);
  return results;
}

std::optional<bool> LoopBuilder::isTripDue(int64_t number, Value proceed) {
  std::optional<int64_t> allowed = findKnown(n, proceed);
  std::optional<int64_t> limit =
      count ? findKnown(n, count) : std::numeric_limits<int64_t>::max();
  if (allowed == 0 || (limit && number >= *limit))
    return false;
  return allowed && limit ? std::optional(true) : std::nullopt;
}

Values LoopBuilder::buildUnrolled(Diagnostic rolledError) {
  Budget::Unrolling unrolling(n.getImporter().getBudget());
  Trip trip{cond, initial, {}};
  SmallVector<Values> columns;
  for (int64_t number = 0; !n.failed(); ++number) {
    std::optional<bool> due = isTripDue(number, trip.proceed);
    if (due == false && number > 0)
      break;
    if (due != true) {
      n.getContext()->getDiagEngine().emit(std::move(rolledError));
      n.fail();
      return {};
    }
    std::optional<Trip> next = body(n.index(number), trip.carried);
    if (!next) {
      n.fail();
      return {};
    }
    trip = *next;
    columns.resize(trip.rows.size());
    for (auto [column, row] : llvm::zip_equal(columns, trip.rows))
      column.push_back(row);
  }
  Values results = trip.carried;
  for (const Values &column : columns)
    results.push_back(column.front() ? stack(n, column, 0) : Value());
  return n.failed() ? Values() : results;
}

Values LoopBuilder::build() {
  if (n.failed())
    return {};
  Block *block = n.getImporter().createScratchBlock();
  Value number =
      block->addArgument(RankedTensorType::get({}, n.getI64Type()), n.getLoc());
  for (Value value : initial)
    block->addArgument(value.getType(), n.getLoc());
  std::optional<Trip> trip;
  {
    OpBuilder::InsertionGuard guard(n);
    n.setInsertionPointToEnd(block);
    trip = body(number, block->getArguments().drop_front());
  }
  if (n.failed())
    return {};
  if (trip)
    deduceCount(block, *trip);
  if (trip && checkRollable(*trip))
    return buildRolled(block, *trip);
  std::optional<Diagnostic> error = n.getImporter().takeError();
  assert(error && "a body that fails says why");
  return buildUnrolled(std::move(*error));
}

/// Imports one trip of `body`, whose outputs are a condition if it
/// `hasCondition`, then `carried` values, then rows.
static std::optional<Trip> importTrip(NodeBuilder &n, const Graph &body,
                                      const Values &arguments,
                                      bool hasCondition, size_t carried) {
  size_t first = hasCondition ? 1 : 0;
  if (!n.expect(body.outputs.size() >=
                    first + std::max(carried, n.outputCount()),
                "a body with an output for each of its own, found " +
                    Twine(body.outputs.size())))
    return std::nullopt;
  std::optional<Values> outputs =
      n.getImporter().importBody(n, body, arguments, [&](size_t i) {
        return i < first + carried || n.wants(i - first);
      });
  if (!outputs)
    return std::nullopt;
  Trip trip{hasCondition ? getCondition(n, outputs->front())
                         : n.scalar(n.getI1Type(), 1),
            Values(ArrayRef(*outputs).slice(first, carried)),
            Values(ArrayRef(*outputs).drop_front(first + carried))};
  for (Value row : trip.rows)
    if (row && !n.expect(isTensor(row.getType()),
                         "tensors as scan outputs, found " + describe(row)))
      return std::nullopt;
  return trip;
}

//===----------------------------------------------------------------------===//
// Loop
//===----------------------------------------------------------------------===//

/// For each carried value, whether the body gives it back unchanged. The body
/// can then see that it is a constant, and use it for a shape.
static SmallVector<bool> findPassedThrough(const Graph &body, size_t carried) {
  llvm::StringMap<StringRef> sources;
  auto sourceOf = [&](StringRef name) {
    StringRef source = sources.lookup(name);
    return source.empty() ? name : source;
  };
  for (const Node &node : body.nodes) {
    if (node.op == "Identity" && node.inputs.size() == 1 &&
        node.outputs.size() == 1) {
      StringRef source = sourceOf(node.inputs.front());
      sources[node.outputs.front()] = source;
    }
  }
  SmallVector<bool> passed;
  for (size_t i = 0; i < carried; ++i)
    passed.push_back(
        i + 1 < body.outputs.size() && i + 2 < body.inputs.size() &&
        sourceOf(body.outputs[i + 1].name) == body.inputs[i + 2].name);
  return passed;
}

/// The scalar `value` as input `i` of `body`, which may declare it as `[1]`.
static Value asDeclared(NodeBuilder &n, Value value, const Graph &body,
                        size_t i) {
  if (i >= body.inputs.size())
    return value;
  const auto &shape = body.inputs[i].shape;
  return shape && shape->size() == 1 ? n.reshape(value, {1}) : value;
}

static void convertLoop(NodeBuilder &n) {
  const Graph *body = n.graphAttr("body");
  Value count = n.has(0) ? n.reshape(n.indexInput(0), {}) : Value();
  Value always = n.scalar(n.getI1Type(), 1);
  Value cond = n.has(1) ? getCondition(n, n.input(1)) : always;
  Values initial;
  for (size_t i = 2; i < n.inputCount(); ++i)
    initial.push_back(n.anyInput(i));
  if (n.failed())
    return;

  SmallVector<bool> passed = findPassedThrough(*body, initial.size());
  auto buildTrip = [&](Value number, ValueRange carried) {
    // Within a trip, the incoming condition is true.
    Values arguments = {asDeclared(n, number, *body, 0),
                        asDeclared(n, always, *body, 1)};
    for (auto [i, value] : llvm::enumerate(carried))
      arguments.push_back(passed[i] ? initial[i] : value);
    return importTrip(n, *body, arguments, true, initial.size());
  };
  Values results = LoopBuilder(n, count, cond, initial, buildTrip).build();
  for (auto [result, first, same] : llvm::zip(results, initial, passed))
    if (same)
      result = first;
  n.yield(results);
}

//===----------------------------------------------------------------------===//
// Scan
//===----------------------------------------------------------------------===//

static Shape readScanList(NodeBuilder &n, StringRef name, size_t count) {
  Shape values = n.intsAttr(name, Shape(count, 0));
  n.expect(values.size() >= count, Twine(count) + " entries in '" + name +
                                       "', found " + formatShape(values));
  values.resize(count);
  return values;
}

/// Scans `inputs`, which are `states` values and then those to slice.
static Values scan(NodeBuilder &n, const Graph &body, const Values &inputs,
                   size_t states) {
  Values sliced(ArrayRef<Value>(inputs).drop_front(states));
  Shape axes = readScanList(n, "scan_input_axes", sliced.size());
  Shape backwards = readScanList(
      n, n.opset() < 9 ? "directions" : "scan_input_directions", sliced.size());
  for (auto [x, axis, backward] : llvm::zip_equal(sliced, axes, backwards)) {
    x = moveAxis(n, x, n.checkAxis(axis, rankOf(x)), 0);
    x = backward ? flip(n, x, 0) : x;
    if (n.failed() || !n.expect(shapeOf(x)[0] == shapeOf(sliced.front())[0],
                                "scan inputs of one length"))
      return {};
  }

  int64_t length = shapeOf(sliced.front())[0];
  auto buildTrip = [&](Value number, ValueRange carried) {
    Values arguments(carried);
    // Without trips, the body only tells the shapes of the scan outputs.
    for (Value x : sliced)
      arguments.push_back(
          length > 0 ? readRow(n, x, number)
                     : n.splat(elementOf(x), shapeOf(x).drop_front(), 0));
    return importTrip(n, body, arguments, false, states);
  };
  Values results =
      LoopBuilder(n, n.index(length), n.scalar(n.getI1Type(), 1),
                  Values(ArrayRef(inputs).take_front(states)), buildTrip)
          .build();
  if (n.failed())
    return {};

  MutableArrayRef<Value> stacked = MutableArrayRef(results).drop_front(states);
  axes = readScanList(n, "scan_output_axes", stacked.size());
  backwards = readScanList(n, "scan_output_directions", stacked.size());
  for (auto [y, axis, backward] : llvm::zip_equal(stacked, axes, backwards))
    if (y)
      y = moveAxis(n, backward ? flip(n, y, 0) : y, 0,
                   n.checkAxis(axis, rankOf(y)));
  return results;
}

/// In opset 8, every input has a batch axis first.
static Values scanBatches(NodeBuilder &n, const Graph &body,
                          const Values &inputs, size_t states) {
  n.expect(!n.has(0), "no 'sequence_lens', which is not supported");
  for (Value x : inputs)
    if (!n.expectRank(x, "inputs", 1, maxRank) ||
        !n.expect(shapeOf(x)[0] == shapeOf(inputs.front())[0] &&
                      shapeOf(x)[0] > 0,
                  "inputs of one batch size above 0, found " + describe(x)))
      return {};
  auto buildTrip = [&](Value number, ValueRange) -> std::optional<Trip> {
    Values rows;
    for (Value x : inputs)
      rows.push_back(readRow(n, x, number));
    Values results = scan(n, body, rows, states);
    for (Value result : results)
      n.expect(!result || isTensor(result.getType()), "tensors as its states");
    if (n.failed())
      return std::nullopt;
    return Trip{n.scalar(n.getI1Type(), 1), {}, results};
  };
  return LoopBuilder(n, n.index(shapeOf(inputs.front())[0]),
                     n.scalar(n.getI1Type(), 1), {}, buildTrip)
      .build();
}

static void convertScan(NodeBuilder &n) {
  const Graph *body = n.graphAttr("body");
  bool batched = n.opset() < 9;
  Values inputs = n.inputs(batched ? 1 : 0);
  int64_t sliced = n.intAttr("num_scan_inputs");
  if (!n.expect(sliced >= 1 && sliced <= std::ssize(inputs),
                "'num_scan_inputs' from 1 to " + Twine(inputs.size()) +
                    ", found " + Twine(sliced)))
    return;
  size_t states = inputs.size() - sliced;
  n.yield(batched ? scanBatches(n, *body, inputs, states)
                  : scan(n, *body, inputs, states));
}

OpFamily getControlFlowOps() {
  static const OpEntry ops[] = {
      {"If", 1, 1, convertIf, "else_branch then_branch",
       "Known: the condition, if the branches give different shapes."},
      {"Loop", 1, variadic, convertLoop, "body",
       "Known: the number of trips, if there are scan outputs or shapes that "
       "change."},
      {"Scan", 8, variadic, convertScan,
       "body directions num_scan_inputs scan_input_axes scan_input_directions "
       "scan_output_axes scan_output_directions",
       "Without opset 8's `sequence_lens`."},
  };
  return ops;
}

} // namespace gcomp::onnx
