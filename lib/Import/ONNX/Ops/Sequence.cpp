//===- Sequence.cpp - Sequences and optionals, as tuples ------------------===//

#include "../OpTable.h"
#include "Idioms.h"

#include "../GraphImporter.h"
#include "gcomp/Dialect/Graph/ControlOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

// A sequence is a tuple of tensors. An optional that holds a value is that
// value, and an empty one is `(())`, which no sequence can be.

static Value makeSequence(NodeBuilder &n, ValueRange elements) {
  return TupleOp::create(n, elements);
}

static Value makeEmptyOptional(NodeBuilder &n) {
  return makeSequence(n, makeSequence(n, {}));
}

static bool isEmptyOptional(Value value) {
  auto tuple = dyn_cast<TupleType>(value.getType());
  return tuple && !llvm::all_of(tuple.getTypes(), isTensor);
}

static Values getElements(NodeBuilder &n, size_t i) {
  Value sequence = n.anyInput(i);
  if (!n.expect(isa<TupleType>(sequence.getType()) &&
                    !isEmptyOptional(sequence),
                "a sequence, found " + describe(sequence)))
    return {};
  if (auto tuple = sequence.getDefiningOp<TupleOp>())
    return tuple.getValues();
  return UntupleOp::create(n, sequence).getResults();
}

/// The position in input `i`, from 0 to `last`, among `count` elements.
static int64_t getPosition(NodeBuilder &n, size_t i, int64_t count,
                           int64_t last) {
  int64_t position = n.has(i) ? n.knownInt(i) : last;
  n.expect(position >= -count && position <= last,
           "a position within its " + Twine(count) + " elements, found " +
               Twine(position));
  return position < 0 ? position + count : position;
}

static void convertSequenceConstruct(NodeBuilder &n) {
  n.yield(makeSequence(n, n.inputs()));
}

static void convertSequenceLength(NodeBuilder &n) {
  n.yield(n.index(std::ssize(getElements(n, 0))));
}

static void convertSequenceAt(NodeBuilder &n) {
  Values elements = getElements(n, 0);
  Value position = n.scalarInput(1);
  if (!n.evaluate(position) && !elements.empty() &&
      llvm::all_equal(ValueRange(elements).getTypes())) {
    n.yield(n.gather(stack(n, elements, 0), position, 0));
    return;
  }
  int64_t count = std::ssize(elements);
  int64_t known = getPosition(n, 1, count, count - 1);
  if (!n.failed())
    n.yield(elements[known]);
}

static void convertSequenceInsert(NodeBuilder &n) {
  Values elements = getElements(n, 0);
  int64_t count = std::ssize(elements);
  int64_t position = getPosition(n, 2, count, count);
  if (n.failed())
    return;
  elements.insert(elements.begin() + position, n.input(1));
  n.yield(makeSequence(n, elements));
}

static void convertSequenceErase(NodeBuilder &n) {
  Values elements = getElements(n, 0);
  int64_t count = std::ssize(elements);
  int64_t position = getPosition(n, 1, count, count - 1);
  if (n.failed())
    return;
  elements.erase(elements.begin() + position);
  n.yield(makeSequence(n, elements));
}

static void convertConcatFromSequence(NodeBuilder &n) {
  Values elements = getElements(n, 0);
  if (!n.expect(!elements.empty(), "a sequence with elements"))
    return;
  bool stacks = n.boolAttr("new_axis");
  int64_t axis = n.checkAxis(n.intAttr("axis"),
                             rankOf(elements.front()) + (stacks ? 1 : 0));
  n.yield(stacks ? stack(n, elements, axis) : n.concat(elements, axis));
}

static void convertSplitToSequence(NodeBuilder &n) {
  Value x = n.input(0);
  int64_t axis = n.checkAxis(n.intAttr("axis", 0), rankOf(x));
  Shape sizes = n.has(1) ? n.knownInts(1) : Shape{1};
  bool isChunk = !n.has(1) || rankOf(n.input(1)) == 0;
  if (!n.expectList(sizes, "split", std::ssize(sizes), isChunk ? 1 : 0))
    return;
  int64_t total = n.fixedSize(x, axis);
  int64_t count =
      isChunk ? llvm::divideCeilSigned(total, sizes[0]) : std::ssize(sizes);
  if (failed(n.getImporter().getBudget().spend(count, n.getLoc())))
    n.fail();
  if (!n.expect(isChunk || llvm::sum_of(sizes) == total,
                "sizes that add up to " + Twine(total) + ", found " +
                    formatShape(sizes)))
    return;

  bool squeezes = !n.has(1) && !n.boolAttr("keepdims", true);
  Values parts;
  for (int64_t i = 0, start = 0; i < count; ++i) {
    int64_t size = isChunk ? std::min(sizes[0], total - start) : sizes[i];
    parts.push_back(squeezes ? pick(n, x, axis, start)
                             : n.sliceAxis(x, axis, start, size));
    start += size;
  }
  n.yield(makeSequence(n, parts));
}

static void convertSequenceMap(NodeBuilder &n) {
  const Graph *body = n.graphAttr("body");
  size_t count = getElements(n, 0).size();
  SmallVector<Values> inputs;
  for (size_t i = 0; i < n.inputCount() && !n.failed(); ++i) {
    inputs.push_back(isTensor(n.anyInput(i).getType())
                         ? Values(count, n.input(i))
                         : getElements(n, i));
    n.expect(inputs.back().size() == count, "sequences of one length");
  }
  if (n.failed())
    return;

  SmallVector<Values> outputs(body->outputs.size());
  for (size_t k = 0; k < count; ++k) {
    Values arguments;
    for (const Values &input : inputs)
      arguments.push_back(input[k]);
    std::optional<Values> results = n.getImporter().importBody(
        n, *body, arguments, [&](size_t i) { return n.wants(i); });
    if (!results) {
      n.fail();
      return;
    }
    for (auto [output, result] : llvm::zip_equal(outputs, *results))
      if (result &&
          n.expect(isTensor(result.getType()),
                   "tensors from its body, found " + describe(result)))
        output.push_back(result);
  }
  Values sequences;
  for (const Values &output : outputs)
    sequences.push_back(makeSequence(n, output));
  n.yield(sequences);
}

static void convertOptional(NodeBuilder &n) {
  n.yield(n.has(0) ? n.anyInput(0) : makeEmptyOptional(n));
}

static void convertOptionalHasElement(NodeBuilder &n) {
  bool holds = n.has(0) && !isEmptyOptional(n.anyInput(0));
  n.yield(n.scalar(n.getI1Type(), holds ? 1 : 0));
}

static void convertOptionalGetElement(NodeBuilder &n) {
  n.expect(!isEmptyOptional(n.anyInput(0)), "a value, found an empty optional");
  n.yield(n.anyInput(0));
}

OpFamily getSequenceOps() {
  static const OpEntry ops[] = {
      {"ConcatFromSequence", 11, 1, convertConcatFromSequence, "axis new_axis"},
      {"Optional", 15, 1, convertOptional, "type"},
      {"OptionalGetElement", 15, 1, convertOptionalGetElement},
      {"OptionalHasElement", 15, 1, convertOptionalHasElement},
      {"SequenceAt", 11, 2, convertSequenceAt, "",
       "Known: `position`, unless the elements have one shape."},
      {"SequenceConstruct", 11, variadic, convertSequenceConstruct},
      {"SequenceEmpty", 11, 0, convertSequenceConstruct, "dtype"},
      {"SequenceErase", 11, 2, convertSequenceErase, "", "Known: `position`."},
      {"SequenceInsert", 11, 3, convertSequenceInsert, "",
       "Known: `position`."},
      {"SequenceLength", 11, 1, convertSequenceLength},
      {"SequenceMap", 17, variadic, convertSequenceMap, "body"},
      {"SplitToSequence", 11, 2, convertSplitToSequence, "axis keepdims",
       "Known: `split`. Fixed: the axis."},
  };
  return ops;
}

} // namespace gcomp::onnx
