//===- Shape.cpp - Ops that read or rearrange a shape ---------------------===//

#include "../OpTable.h"
#include "Idioms.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

static void convertShape(NodeBuilder &n) {
  Sizes shape = sizesOf(n.input(0));
  int64_t rank = std::ssize(shape);
  auto bound = [&](StringRef name, int64_t fallback) {
    return std::clamp<int64_t>(resolveAxis(n.intAttr(name, fallback), rank), 0,
                               rank);
  };
  int64_t start = bound("start", 0);
  int64_t end = std::max(start, bound("end", rank));
  n.yield(n.indices(SizeRef(shape).slice(start, end - start)));
}

static void convertSize(NodeBuilder &n) {
  n.yield(n.index(totalOf(n.input(0))));
}

/// A Reshape's `shape`, of which some sizes follow from data. They too can be 0
/// or -1, with the meanings that those have.
static Sizes readComputedShape(NodeBuilder &n, Value x, Value shape) {
  Values entries;
  Value given = n.index(1);
  for (int64_t i = 0, rank = n.fixedCount(shape); i < rank; ++i) {
    Value entry = n.elementAt(shape, i);
    if (!n.boolAttr("allowzero") && i < rankOf(x) &&
        (!n.findSize(entry) || n.findSize(entry) == 0))
      entry = n.select(n.eq(entry, 0), n.index(sizeOf(x, i)), entry);
    entries.push_back(entry);
    given = n.mul(given, n.abs(entry));
  }
  Value rest = n.div(n.index(totalOf(x)), n.max(given, 1));
  Sizes sizes;
  for (Value entry : entries) {
    std::optional<Size> size = n.findSize(entry);
    if (!size) {
      size =
          n.toSize(n.select(n.eq(entry, -1), rest, entry), n.describeInput(1));
      n.checkSizes(n.ge(entry, -1), "sizes from -1 on");
    }
    sizes.push_back(*size);
  }
  return sizes;
}

static void convertReshape(NodeBuilder &n) {
  Value x = n.input(0);
  Value given = n.indexInput(1);
  int64_t rank = n.fixedCount(given);
  bool isComputed =
      rank <= maxRank && llvm::any_of(llvm::seq(rank), [&](int64_t i) {
        return !n.findSize(given, i);
      });
  Sizes shape = isComputed ? readComputedShape(n, x, given) : n.sizesInput(1);
  if (!n.boolAttr("allowzero"))
    for (auto [size, own] : llvm::zip(shape, sizesOf(x)))
      if (size == 0)
        size = own;
  n.yield(n.reshape(x, shape));
}

static void convertFlatten(NodeBuilder &n) {
  Value x = n.input(0);
  int64_t axis = n.intAttr("axis", 1);
  if (axis != rankOf(x))
    axis = n.checkAxis(axis, rankOf(x));
  n.yield(n.reshape(
      x, {productOf(sizesBefore(x, axis)), productOf(sizesFrom(x, axis))}));
}

static void convertSqueeze(NodeBuilder &n) {
  Value x = n.input(0);
  std::optional<Shape> given = n.knownIntsOrAttr(1, "axes");
  Shape axes = n.checkAxes(given.value_or(Shape()), rankOf(x));
  Sizes shape;
  for (int64_t axis = 0; axis < rankOf(x); ++axis) {
    Size size = sizeOf(x, axis);
    // Without axes, the rank of the result would vary.
    if (given ? !llvm::is_contained(axes, axis)
              : !size.mayEqual(1) || n.fixedSize(x, axis) != 1)
      shape.push_back(size);
    else
      n.expectEqual(size, 1,
                    "size 1 along axis " + Twine(axis) + ", found " +
                        describe(x));
  }
  n.yield(n.reshape(x, shape));
}

static void convertUnsqueeze(NodeBuilder &n) {
  Value x = n.input(0);
  Shape axes = n.knownIntsOrAttr(1, "axes").value_or(Shape());
  if (!n.expect(n.has(1) || n.hasAttr("axes"), "'axes'") ||
      !n.expect(std::ssize(axes) <= maxRank,
                "at most " + Twine(maxRank) + " axes"))
    return;
  axes = n.checkAxes(axes, rankOf(x) + std::ssize(axes));
  llvm::sort(axes);
  Sizes shape = sizesOf(x);
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  n.yield(n.reshape(x, shape));
}

static void convertTranspose(NodeBuilder &n) {
  Value x = n.input(0);
  Shape reversed = axisRange(0, rankOf(x));
  std::ranges::reverse(reversed);
  n.yield(n.transpose(x, n.intsAttr("perm", reversed)));
}

static void convertExpand(NodeBuilder &n) {
  n.yield(expand(n, n.input(0), n.sizesInput(1)));
}

static void convertTile(NodeBuilder &n) {
  Value x = n.input(0);
  Sizes repeats = n.sizesInput(1);
  if (!n.expectList(repeats, "repeats", rankOf(x), 0))
    return;
  for (int64_t axis = 0; axis < std::ssize(repeats) && !n.failed(); ++axis) {
    if (repeats[axis] == 1)
      continue;
    Sizes shape = sizesOf(x);
    Size size = shape[axis] * repeats[axis];
    shape.insert(shape.begin() + axis, repeats[axis]);
    x = reshapeAxes(n, n.broadcast(unsqueeze(n, x, axis), shape), axis,
                    axis + 2, {size});
  }
  n.yield(x);
}

/// A sum of more names than this gets a name of its own, since a size is an
/// expression of limited length. A detector joins a part for each class.
constexpr size_t maxNamesInSum = 10;

/// Joins `parts` in groups, each of which has one name for its length.
static Value concatInGroups(NodeBuilder &n, Values parts, int64_t axis) {
  while (parts.size() > 1 && !n.failed()) {
    Values groups;
    for (ValueRange rest = parts; !rest.empty();) {
      ValueRange members = rest.take_front(maxNamesInSum);
      rest = rest.drop_front(members.size());
      Value group = n.concat(members, axis);
      if (n.failed())
        break;
      Size sum = sizeOf(group, axis);
      if (sum.getNames().size() > 1)
        sum = n.nameSize(n.index(sum), std::max<int64_t>(sum.lowest(), 0),
                         sum.highest());
      groups.push_back(n.sliceAxis(group, axis, 0, sum));
    }
    if (!n.failed())
      parts = groups;
  }
  return parts.front();
}

static size_t countNames(ValueRange parts, int64_t axis) {
  llvm::StringSet<> names;
  for (Value part : parts)
    if (axis >= -rankOf(part) && axis < rankOf(part))
      for (const Size &name : sizeOf(part, axis).getNames())
        names.insert(name.getName());
  return names.size();
}

static void convertConcat(NodeBuilder &n) {
  int64_t axis = n.intAttr("axis");
  Values parts = n.inputs();
  // PyTorch lets an empty vector join tensors of any rank, and exports it.
  auto isEmptyVector = [](Value x) { return sizesOf(x) == Sizes{Size(0)}; };
  if (!llvm::all_of(parts, isEmptyVector))
    llvm::erase_if(parts, isEmptyVector);
  if (parts.size() == 1)
    n.checkAxis(axis, rankOf(parts.front()));
  n.yield(countNames(parts, axis) > maxNamesInSum
              ? concatInGroups(n, parts, axis)
              : n.concat(parts, axis));
}

static void convertDepthToSpace(NodeBuilder &n) {
  Value x = n.input(0);
  int64_t block = n.intAttr("blocksize");
  if (!n.expectRank(x, "an input", 4) ||
      !n.expectList(block, "blocksize", 1, 1))
    return;
  Sizes shape = sizesOf(x);
  Size channels = shape[1].floorDiv(block).floorDiv(block);
  Value blocks =
      n.choiceAttr("mode", {"DCR", "CRD"}) == "DCR"
          ? n.transpose(reshapeAxes(n, x, 1, 2, {block, block, channels}),
                        {0, 3, 4, 1, 5, 2})
          : n.transpose(reshapeAxes(n, x, 1, 2, {channels, block, block}),
                        {0, 1, 4, 2, 5, 3});
  n.yield(n.reshape(blocks,
                    {shape[0], channels, shape[2] * block, shape[3] * block}));
}

static void convertSpaceToDepth(NodeBuilder &n) {
  Value x = n.input(0);
  int64_t block = n.intAttr("blocksize");
  if (!n.expectRank(x, "an input", 4) ||
      !n.expectList(block, "blocksize", 1, 1))
    return;
  Sizes shape = sizesOf(x);
  Value blocks = reshapeAxes(
      n, x, 2, 4,
      {shape[2].floorDiv(block), block, shape[3].floorDiv(block), block});
  blocks = n.choiceAttr("mode", {"DCR", "CRD"}) == "DCR"
               ? n.transpose(blocks, {0, 3, 5, 1, 2, 4})
               : n.transpose(blocks, {0, 1, 3, 5, 2, 4});
  n.yield(reshapeAxes(n, blocks, 1, 4, shape[1] * block * block));
}

OpFamily getShapeOps() {
  static const OpEntry ops[] = {
      {"Concat", 4, variadic, convertConcat, "axis"},
      {"DepthToSpace", 1, 1, convertDepthToSpace, "blocksize mode"},
      {"Expand", 8, 2, convertExpand, "", computed},
      {"Flatten", 1, 1, convertFlatten, "axis"},
      {"Reshape", 5, 2, convertReshape, "allowzero", computed},
      {"Shape", 1, 1, convertShape, "end start"},
      {"Size", 1, 1, convertSize},
      {"SpaceToDepth", 1, 1, convertSpaceToDepth, "blocksize mode"},
      {"Squeeze", 1, 2, convertSqueeze, "axes",
       "Known: `axes`. Without them, no axis may vary down to 1."},
      {"Tile", 6, 2, convertTile, "", computed},
      {"Transpose", 1, 1, convertTranspose, "perm"},
      {"Unsqueeze", 1, 2, convertUnsqueeze, "axes", "Known: `axes`."},
  };
  return ops;
}

} // namespace gcomp::onnx
