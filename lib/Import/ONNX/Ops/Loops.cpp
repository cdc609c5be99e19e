//===- Loops.cpp - Loop and Scan ------------------------------------------===//

#include "../OpTable.h"
#include "LoopBuilder.h"

#include "../GraphImporter.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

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
  Values results = buildLoop(n, count, cond, initial, buildTrip);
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
    if (n.failed() || !n.expectEqual(sizeOf(x, 0), sizeOf(sliced.front(), 0),
                                     "scan inputs of one length"))
      return {};
  }

  Size length = sizeOf(sliced.front(), 0);
  auto buildTrip = [&](Value number, ValueRange carried) {
    Values arguments(carried);
    // Without trips, the body only tells the shapes of the scan outputs.
    for (Value x : sliced)
      arguments.push_back(length != 0
                              ? readRow(n, x, number)
                              : n.splat(elementOf(x), sizesFrom(x, 1), 0));
    return importTrip(n, body, arguments, false, states);
  };
  Values results =
      buildLoop(n, n.index(length), n.scalar(n.getI1Type(), 1),
                Values(ArrayRef(inputs).take_front(states)), buildTrip);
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
        !n.expectEqual(sizeOf(x, 0), Size::max(sizeOf(inputs.front(), 0), 1),
                       "inputs of one batch size above 0, found " +
                           describe(x)))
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
  return buildLoop(n, n.index(sizeOf(inputs.front(), 0)),
                   n.scalar(n.getI1Type(), 1), {}, buildTrip);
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

OpFamily getLoopOps() {
  static const OpEntry ops[] = {
      {"Loop", 1, variadic, convertLoop, "body", computed},
      {"Scan", 8, variadic, convertScan,
       "body directions num_scan_inputs scan_input_axes scan_input_directions "
       "scan_output_axes scan_output_directions",
       "Without opset 8's `sequence_lens`."},
  };
  return ops;
}

} // namespace gcomp::onnx
