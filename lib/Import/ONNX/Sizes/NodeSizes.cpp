//===- NodeSizes.cpp - How a node reads, checks and names sizes -----------===//

#include "../NodeBuilder.h"

#include "../GraphImporter.h"
#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Support/Suggest.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

//===----------------------------------------------------------------------===//
// Sizes that have to be fixed
//===----------------------------------------------------------------------===//

int64_t NodeBuilder::fixedSize(Value x, int64_t axis) {
  axis = resolveAxis(axis, rankOf(x));
  if (failed() && (axis < 0 || axis >= rankOf(x)))
    return 1;
  Size size = sizeOf(x, axis);
  if (!size.isFixed()) {
    size_t i = llvm::find(operands, x) - operands.begin();
    fail("needs axis " + Twine(axis) + " of " +
         (i < operands.size() ? describeInput(i) : "an input") +
         " to be fixed, found " + describe(x));
  }
  return size.highest();
}

Shape NodeBuilder::fixedShape(Value x, int64_t first) {
  Shape shape;
  for (int64_t axis = first; axis < rankOf(x); ++axis)
    shape.push_back(fixedSize(x, axis));
  return shape;
}

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

void NodeBuilder::checkSizes(Value holds, const Twine &what) {
  if (!failed())
    AssertOp::create(*this, holds,
                     ("node '" + node.name + "' expects " + what).str(),
                     /*of_sizes=*/true);
}

bool NodeBuilder::expectEqual(const SizeList &a, const SizeList &b,
                              const Twine &what) {
  if (!expectFit(llvm::equal(a, b, std::mem_fn(&Size::mayEqual)), what))
    return false;
  for (auto [left, right] : llvm::zip_equal(a, b))
    if (left != right)
      checkSizes(eq(index(left), index(right)), what);
  return !failed();
}

bool NodeBuilder::expectAtMost(const Size &a, const Size &b,
                               const Twine &what) {
  if (expect(a.isAtMost(b) || !(b + 1).isAtMost(a), what) && !a.isAtMost(b))
    checkSizes(le(index(a), index(b)), what);
  return !failed();
}

bool NodeBuilder::expectShape(Value x, const Twine &what,
                              const SizeList &shape) {
  return expectEqual(sizesOf(x), shape,
                     what + " of shape " + formatSizes(shape) + ", found " +
                         describe(x));
}

bool NodeBuilder::expectList(const SizeList &values, const Twine &what,
                             int64_t count, int64_t lowest) {
  if (!expect(std::ssize(values) == count, Twine(count) + " entries in '" +
                                               what + "', found " +
                                               formatSizes(values)))
    return false;
  for (const Size &value : values) {
    if (value.lowest() >= lowest && value.highest() <= maxElements)
      continue;
    std::string range = ("'" + what + "' from " + Twine(lowest) + " to " +
                         Twine(maxElements) + ", found " + formatSizes(values))
                            .str();
    if (!expect(value.highest() <= maxElements, range) ||
        !expectAtMost(lowest, value, range))
      return false;
  }
  return true;
}

//===----------------------------------------------------------------------===//
// Sizes from values
//===----------------------------------------------------------------------===//

std::optional<Size> NodeBuilder::findSize(Value x, int64_t position) {
  if (failed() || !SizeAnalysis::isShort(x))
    return std::nullopt;
  return importer.getAnalysis().find(x, position).getExact();
}

Size NodeBuilder::nameSize(Value count, int64_t lowest, int64_t highest,
                           Value mask) {
  if (failed())
    return highest;
  SizeNames &names = importer.getNames();
  SizeNames::Meaning meaning(
      mask.getAsOpaquePointer(),
      mask ? "" : importer.getAnalysis().find(count).getFormula());
  if (std::optional<Size> name = names.recall(meaning, getInsertionBlock());
      name && name->lowest() >= lowest && name->highest() <= highest)
    return *name;
  Size name = names.create(node.outputs.empty() ? "" : node.outputs.front(),
                           lowest, highest);
  defineSize(lowest > 0 || mask ? count : max(count, 0), name);
  names.remember(meaning, name, getInsertionBlock());
  return name;
}

bool NodeBuilder::mayVary(Value cause, const Twine &what) {
  SizeNames &names = importer.getNames();
  if (names.keepsFixed) {
    names.wasDenied = true;
    failAsUnknown(cause, what);
  }
  return !failed();
}

int64_t NodeBuilder::askForBound(Value cause, const Twine &what) {
  // A flag can only name a value of the main graph.
  ArrayRef<std::string> values = importer.getOutermostNode().outputs;
  std::optional<int64_t> bound = importer.getNames().findBound(values);
  if (!bound)
    bound = importer.getNames().findGeneralBound();
  if (bound || failed())
    return bound.value_or(0);
  const std::string *value = llvm::find_if(
      values, [](const std::string &name) { return !name.empty(); });
  std::string cure = "add " + formatFlag("--bound", *value + "=N") +
                     ", the most that the size can be";
  fail("the shape of its result depends on data: " + what + " " +
       importer.explainUnknown(cause, cure));
  return 0;
}

Size NodeBuilder::toSize(Value count, const Twine &what,
                         std::optional<int64_t> bound) {
  count = cast(reshape(count, {}), getI64Type());
  if (failed())
    return 0;
  Fact fact = importer.getAnalysis().find(count);
  if (std::optional<Size> exact = fact.getExact())
    return Size::max(*exact, 0);
  if (std::optional<Size> name = importer.getNames().recall(
          {nullptr, fact.getFormula()}, getInsertionBlock()))
    return *name;
  if (!mayVary(count, what))
    return 0;
  if (fact.interval.highest <= maxOwnBound)
    bound =
        std::min(bound.value_or(maxOwnBound),
                 static_cast<int64_t>(std::max(fact.interval.highest, 0.0)));
  int64_t highest = bound ? *bound : askForBound(count, what);
  double lowest =
      std::clamp(fact.interval.lowest, 0.0, static_cast<double>(highest));
  return nameSize(count, static_cast<int64_t>(lowest), highest);
}

Value NodeBuilder::elementAt(Value list, int64_t position) {
  return reshape(sliceAxis(reshape(list, totalOf(list)), 0, position, 1), {});
}

Sizes NodeBuilder::sizesInput(size_t i, std::optional<int64_t> bound) {
  Value list = indexInput(i);
  if (!SizeAnalysis::isShort(list) || failed() || evaluate(list))
    return toSizes(knownInts(i));
  Sizes sizes;
  for (int64_t k = 0, count = fixedCount(list); k < count; ++k) {
    std::optional<Size> exact = findSize(list, k);
    if (!exact) {
      Value size = elementAt(list, k);
      exact = toSize(size, describeInput(i), bound);
      checkSizes(ge(size, 0), "no negative size in " + describeInput(i));
    } else if (!exact->isFixed()) {
      expectAtMost(0, *exact, "no negative size in " + describeInput(i));
    }
    sizes.push_back(*exact);
  }
  return failed() ? Sizes() : sizes;
}

Size NodeBuilder::sizeInput(size_t i, std::optional<int64_t> bound) {
  scalarInput(i);
  Sizes sizes = sizesInput(i, bound);
  return sizes.empty() ? 0 : sizes.front();
}

Value NodeBuilder::number(const Size &size, Type element) {
  if (size.isFixed() && isFloat(element))
    return scalar(element, static_cast<double>(size.highest()));
  return cast(index(size), element);
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

/// `x` as constants and sizes, if it is shape arithmetic. What is fixed in a
/// shape that varies can then be computed with like any other constant.
static Value settle(NodeBuilder &n, Value x) {
  if (!SizeAnalysis::isShort(x) || isFloat(elementOf(x)) || n.evaluate(x))
    return x;
  Sizes sizes;
  for (int64_t i = 0, count = n.fixedCount(x); i < count; ++i) {
    Fact fact = n.getImporter().getAnalysis().find(x, i);
    if (!fact.isPure || !fact.getExact())
      return x;
    sizes.push_back(fact.size);
  }
  Value list = rankOf(x) == 0 ? n.index(sizes.front()) : n.indices(sizes);
  return n.cast(n.reshape(list, sizesOf(x)), elementOf(x));
}

/// `x` with `bound` for each of its sizes that follows from data.
static Value limit(NodeBuilder &n, Value x, int64_t bound) {
  SizeNames &names = n.getImporter().getNames();
  Sizes sizes = sizesOf(x);
  for (Size &size : sizes) {
    if (size.highest() <= bound || !names.followsFromData(size))
      continue;
    Value count = n.index(size);
    size = names.create(n.getNode().outputs.front(), 0, bound);
    n.defineSize(count, size);
  }
  return n.slice(x, Sizes(sizes.size()), sizes);
}

void NodeBuilder::settleResults() {
  if (failed() || !importer.getNames().anyVaries())
    return;
  bool isOutermost = &node == &importer.getOutermostNode();
  for (auto [result, name] : llvm::zip(results, node.outputs)) {
    if (!result || !isTensor(result.getType()))
      continue;
    result = settle(*this, result);
    if (std::optional<int64_t> bound = importer.getNames().findBound(name);
        bound && isOutermost)
      result = limit(*this, result, *bound);
  }
}

} // namespace gcomp::onnx
