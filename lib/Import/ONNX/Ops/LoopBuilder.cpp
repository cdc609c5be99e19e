//===- LoopBuilder.cpp - What Loop and Scan share -------------------------===//
//
// A loop whose shapes stay the same becomes a native loop. If they differ
// between trips, and the trips are known, the body is copied for each, which
// keeps the shapes fixed. Only then are sizes left to vary in a native loop.
//
//===----------------------------------------------------------------------===//

#include "LoopBuilder.h"

#include "../GraphImporter.h"
#include "LooseAxes.h"
#include "TripCount.h"
#include "gcomp/Dialect/Graph/ControlOps.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {
namespace {

/// One attempt at a loop. A step that gives nothing or false has reported an
/// error, which can be withdrawn unless `n` has failed.
class LoopBuilder {
public:
  LoopBuilder(NodeBuilder &n, Value count, Value cond, const Values &initial,
              LoopBody body)
      : n(n), count(count), cond(cond), initial(initial), body(body),
        firstName(n.getImporter().getNames().count()) {}

  std::optional<Values> build();

private:
  bool importRolled();
  std::optional<Size> countTrips();
  std::optional<int64_t> findMostTrips();
  Value findDecider();
  void deduceCount();
  bool hasRows() const {
    return llvm::any_of(trip.rows, [](Value row) { return row != nullptr; });
  }
  std::string findObstacle(bool letsVary);
  bool widenBounds(SmallVectorImpl<std::optional<int64_t>> &steps);
  bool loosenCarried();
  std::optional<Values> buildRolled();
  ValueRange finishFor(Value trips, const Values &inputs, const Values &next);
  ValueRange finishWhile(Values inputs, Values next);
  std::optional<bool> isTripDue(int64_t number, Value proceed);
  std::optional<Values> buildUnrolled(bool &isOpenEnded);

  NodeBuilder &n;
  Value count, cond;
  const Values &initial;
  LoopBody body;
  /// Names from this one on hold only inside the body.
  size_t firstName;

  /// The body of a native loop, the carried values as it sees them, and what it
  /// gives.
  Block *block = nullptr;
  Values entering;
  Trip trip;
  LooseAxes loose;
  /// By position, the results that deduceCount() found to be constants.
  SmallVector<std::pair<size_t, HostTensor>> known;
};

} // namespace

/// The most trips that the count allows, if that is a bound to speak of.
std::optional<int64_t> LoopBuilder::findMostTrips() {
  if (!count)
    return std::nullopt;
  double most = n.getImporter().getAnalysis().find(count).interval.highest;
  if (most > maxOwnBound)
    return std::nullopt;
  return static_cast<int64_t>(std::max(most, 0.0));
}

bool LoopBuilder::importRolled() {
  block = n.getImporter().createScratchBlock();
  Value number =
      block->addArgument(RankedTensorType::get({}, n.getI64Type()), n.getLoc());
  if (std::optional<int64_t> most = findMostTrips(); most > 0)
    n.getImporter().getAnalysis().assume(number,
                                         {0, static_cast<double>(*most - 1)});
  for (Type type : loose.getPackedTypes(initial))
    block->addArgument(type, n.getLoc());
  OpBuilder::InsertionGuard guard(n);
  n.setInsertionPointToEnd(block);
  entering = loose.unpack(n, block->getArguments().drop_front());
  std::optional<Trip> imported = body(number, entering);
  if (imported)
    trip = *imported;
  return imported && !n.failed();
}

std::optional<Size> LoopBuilder::countTrips() {
  if (isTripDue(0, cond) == false)
    return 0;
  if (!count || findKnown(n, cond) != 1 || findKnown(n, trip.proceed) != 1)
    return std::nullopt;
  std::optional<Size> trips = n.findSize(count);
  return trips ? std::optional(Size::max(*trips, 0)) : std::nullopt;
}

/// What keeps the number of trips from being known.
Value LoopBuilder::findDecider() {
  return count && !findKnown(n, count) ? count
         : !findKnown(n, cond)         ? cond
                                       : trip.proceed;
}

/// Scan outputs need the number of trips. Where the condition gives it away,
/// this puts it in the condition's place. Results that follow from constants
/// stay known, as those of a copied loop do, and so can decide shapes.
void LoopBuilder::deduceCount() {
  // A loop this short is copied, which costs little, and also leaves known what
  // comes out of its branches and inner loops.
  constexpr int64_t maxCopiedTrips = 16;
  std::optional<int64_t> limit =
      count ? findKnown(n, count) : std::numeric_limits<int64_t>::max();
  if (!limit || findKnown(n, cond) != 1 || findKnown(n, trip.proceed) ||
      !hasRows() ||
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

/// Why this is no native loop, if it is not; to be followed by what decides the
/// trips.
std::string LoopBuilder::findObstacle(bool letsVary) {
  const SizeNames &names = n.getImporter().getNames();
  auto isLocal = [&](const Size &size) {
    return names.followsFromData(size, firstName);
  };
  std::string reason;
  for (auto [before, after] : llvm::zip_equal(entering, trip.carried))
    if (reason.empty() && before.getType() != after.getType() &&
        countTrips() != 0 && !(letsVary && LooseAxes::canCarry(before, after)))
      reason = "a carried value changes from " + describe(before) + " to " +
               describe(after);
  for (Value row : trip.rows)
    if (reason.empty() && row && llvm::any_of(sizesOf(row), isLocal))
      reason = "each trip gives a scan output a row of " + describe(row);
  if (reason.empty() && !letsVary && hasRows() && !countTrips())
    reason = "a scan output has a row for each trip";
  return reason.empty() ? "" : reason + ", and the number of trips";
}

/// Raises the bounds that a trip may pass, and tells whether there were any. A
/// size that gains at most `steps[i]` on each trip has a bound if the trips
/// have one; -1 stands for a bound from a flag.
bool LoopBuilder::widenBounds(SmallVectorImpl<std::optional<int64_t>> &steps) {
  bool changed = false;
  for (auto [group, step] : llvm::zip_equal(loose.groups, steps)) {
    Size next = group.sizeIn(trip.carried);
    int64_t gain = (next - group.sizeIn(entering)).highest();
    if (next.highest() <= group.bound || step == -1 || gain <= step)
      continue;
    changed = true;
    std::optional<int64_t> most = findMostTrips();
    Size reach = most && !step ? group.sizeIn(initial) + Size(gain) * *most
                               : maxOwnBound + 1;
    if (reach.highest() <= maxOwnBound &&
        !n.getImporter().getNames().findBound(n.getNode().outputs)) {
      step = gain;
      group.bound = std::max(group.bound, reach.highest());
    } else {
      step = -1;
      group.bound = n.askForBound(
          findDecider(), "a carried value grows, and the number of trips");
    }
  }
  return changed;
}

/// Imports the body until the sizes that it changes are names, with bounds that
/// it keeps or that are checked.
bool LoopBuilder::loosenCarried() {
  SmallVector<std::optional<int64_t>> steps;
  while (true) {
    if (std::string obstacle = findObstacle(true); !obstacle.empty()) {
      n.failAsUnknown(findDecider(), obstacle);
      return false;
    }
    if (loose.add(entering, trip.carried))
      steps.assign(loose.groups.size(), std::nullopt);
    else if (!widenBounds(steps))
      return true;
    if (n.failed() || !importRolled())
      return false;
  }
}

ValueRange LoopBuilder::finishFor(Value trips, const Values &inputs,
                                  const Values &next) {
  auto loop =
      ForOp::create(n, ValueRange(inputs).getTypes(), n.fold(trips), inputs);
  OpBuilder::InsertionGuard guard(n);
  n.setInsertionPointToEnd(block);
  YieldOp::create(n, next);
  moveBlock(block, loop.getBody());
  return loop.getResults();
}

/// The loop carries the trip's number first, and the condition last.
ValueRange LoopBuilder::finishWhile(Values inputs, Values next) {
  inputs.insert(inputs.begin(), n.index(0));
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
  next.push_back(trip.proceed);
  YieldOp::create(n, next);
  moveBlock(block, loop.getBody());
  return loop.getResults();
}

std::optional<Values> LoopBuilder::buildRolled() {
  constexpr StringLiteral rowsCause =
      "a scan output has a row for each trip, and the number of trips";
  std::optional<Size> length = countTrips();
  bool isCounted = count && findKnown(n, trip.proceed) == 1;
  Value trips =
      !isCounted || findKnown(n, cond) == 1 ? count : n.select(cond, count, 0);
  if (!length && isCounted && hasRows())
    length = n.toSize(trips, rowsCause);
  // Where the body ends the loop, the rows are cut to their number afterwards.
  bool isCut = !length && hasRows();
  if (isCut) {
    std::optional<int64_t> most = findMostTrips();
    if (!most || n.getImporter().getNames().findBound(n.getNode().outputs))
      most = n.askForBound(trip.proceed, rowsCause);
    length = *most;
  }

  Values inputs = loose.pack(n, initial);
  size_t carried = inputs.size();
  for (Value row : trip.rows)
    if (row)
      inputs.push_back(
          n.splat(elementOf(row), joinSizes({*length, sizesOf(row)}), 0));
  ValueRange last = inputs;
  if (countTrips() != 0 && !n.failed()) {
    Values next;
    {
      OpBuilder::InsertionGuard guard(n);
      n.setInsertionPointToEnd(block);
      Value number = block->getArgument(0);
      next = loose.pack(n, trip.carried);
      if (isCut)
        n.checkSizes(n.lt(number, n.index(*length)),
                     "at most " + length->str() + " trips");
      for (Value row : trip.rows) {
        if (!row)
          continue;
        Value rows =
            block->addArgument(inputs[next.size()].getType(), n.getLoc());
        next.push_back(length == 0 ? rows : writeRow(n, rows, number, row));
      }
    }
    if (n.failed())
      return std::nullopt;
    last =
        isCounted ? finishFor(trips, inputs, next) : finishWhile(inputs, next);
    if (isCut)
      length = n.nameSize(last.front(), 0, length->highest());
    if (!isCounted)
      last = last.drop_front();
  }

  Values results = loose.unpack(n, last.take_front(carried));
  for (Value row : trip.rows)
    results.push_back(row ? n.sliceAxis(last[carried++], 0, 0, *length)
                          : Value());
  for (const auto &[i, value] : known)
    results[i] = n.constant(value);
  return n.failed() ? std::nullopt : std::optional(results);
}

std::optional<bool> LoopBuilder::isTripDue(int64_t number, Value proceed) {
  std::optional<int64_t> allowed = findKnown(n, proceed);
  std::optional<int64_t> limit =
      count ? findKnown(n, count) : std::numeric_limits<int64_t>::max();
  if (allowed == 0 || (limit && number >= *limit))
    return false;
  return allowed && limit ? std::optional(true) : std::nullopt;
}

/// If the trips are not known, it sets `isOpenEnded` and reports nothing.
std::optional<Values> LoopBuilder::buildUnrolled(bool &isOpenEnded) {
  Budget::Unrolling unrolling(n.getImporter().getBudget());
  Block *copies = n.getImporter().createScratchBlock();
  Trip last{cond, initial, {}};
  SmallVector<Values> columns;
  for (int64_t number = 0; !n.failed(); ++number) {
    std::optional<bool> due = isTripDue(number, last.proceed);
    if (due == false && number > 0)
      break;
    isOpenEnded = due != true;
    OpBuilder::InsertionGuard guard(n);
    n.setInsertionPointToEnd(copies);
    std::optional<Trip> next =
        isOpenEnded ? std::nullopt : body(n.index(number), last.carried);
    if (!next)
      return std::nullopt;
    last = *next;
    columns.resize(last.rows.size());
    for (auto [column, row] : llvm::zip_equal(columns, last.rows))
      column.push_back(row);
  }
  inlineBlock(n, copies);
  Values results = last.carried;
  for (const Values &column : columns)
    results.push_back(column.front() ? stack(n, column, 0) : Value());
  return n.failed() ? std::nullopt : std::optional(results);
}

std::optional<Values> LoopBuilder::build() {
  bool isImported = importRolled();
  if (n.failed())
    return std::nullopt;
  if (isImported) {
    deduceCount();
    if (findObstacle(false).empty())
      return buildRolled();
  }
  GraphImporter &importer = n.getImporter();
  std::optional<Diagnostic> error = importer.takeError();
  assert((isImported || error) && "a body that fails says why");
  bool isOpenEnded = false;
  std::optional<Values> results = buildUnrolled(isOpenEnded);
  if (!isOpenEnded)
    return results;
  if (!isImported) {
    n.getContext()->getDiagEngine().emit(std::move(*error));
    return std::nullopt;
  }
  if (importer.getNames().keepsFixed) {
    importer.getNames().wasDenied = true;
    n.emitError("has shapes that vary");
    return std::nullopt;
  }
  return loosenCarried() ? buildRolled() : std::nullopt;
}

Values buildLoop(NodeBuilder &n, Value count, Value cond, const Values &initial,
                 LoopBody body) {
  if (n.failed())
    return {};
  SizeNames &names = n.getImporter().getNames();
  auto attempt = [&](bool keepsFixed) {
    llvm::SaveAndRestore mode(names.keepsFixed, keepsFixed);
    return LoopBuilder(n, count, cond, initial, body).build();
  };
  bool isOutermost = !names.keepsFixed;
  if (isOutermost)
    names.wasDenied = false;
  std::optional<Values> results = attempt(true);
  if (!results && isOutermost && names.wasDenied && !n.failed()) {
    n.getImporter().takeError();
    results = attempt(false);
  }
  if (!results)
    n.fail();
  return results.value_or(Values());
}

} // namespace gcomp::onnx
