//===- Shape.cpp - Ops that read or rearrange a shape ---------------------===//

#include "../OpTable.h"
#include "Idioms.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

std::pair<int64_t, int64_t> readAxisSpan(NodeBuilder &n, int64_t rank) {
  auto bound = [&](StringRef name, int64_t fallback) {
    return std::clamp<int64_t>(resolveAxis(n.intAttr(name, fallback), rank), 0,
                               rank);
  };
  int64_t start = bound("start", 0);
  return {start, std::max(start, bound("end", rank))};
}

static void convertShape(NodeBuilder &n) {
  Ints shape = shapeOf(n.input(0));
  auto [start, end] = readAxisSpan(n, std::ssize(shape));
  n.yield(n.indices(shape.slice(start, end - start)));
}

static void convertSize(NodeBuilder &n) {
  n.yield(n.index(countOf(n.input(0))));
}

static void convertReshape(NodeBuilder &n) {
  Value x = n.input(0);
  Shape shape = n.knownInts(1);
  if (!n.boolAttr("allowzero"))
    for (auto [size, own] : llvm::zip(shape, shapeOf(x)))
      if (size == 0)
        size = own;
  n.yield(n.reshape(x, shape));
}

static void convertFlatten(NodeBuilder &n) {
  Value x = n.input(0);
  int64_t axis = n.intAttr("axis", 1);
  if (axis != rankOf(x))
    axis = n.checkAxis(axis, rankOf(x));
  n.yield(n.reshape(x, {product(shapeOf(x).take_front(axis)),
                        product(shapeOf(x).drop_front(axis))}));
}

static void convertSqueeze(NodeBuilder &n) {
  Value x = n.input(0);
  std::optional<Shape> given = n.knownIntsOrAttr(1, "axes");
  Shape axes = n.checkAxes(given.value_or(Shape()), rankOf(x));
  Shape shape;
  for (int64_t axis = 0; axis < rankOf(x); ++axis) {
    int64_t size = shapeOf(x)[axis];
    if (given ? !llvm::is_contained(axes, axis) : size != 1)
      shape.push_back(size);
    else
      n.expectFit(size == 1, "size 1 along axis " + Twine(axis) + ", found " +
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
  Shape shape(shapeOf(x));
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
  Value x = n.input(0);
  Shape shape = n.knownInts(1);
  n.yield(n.broadcast(x, broadcastShapes(shapeOf(x), shape).value_or(shape)));
}

static void convertTile(NodeBuilder &n) {
  Value x = n.input(0);
  Shape repeats = n.knownInts(1);
  if (!n.expectList(repeats, "repeats", rankOf(x), 0))
    return;
  for (int64_t axis = 0; axis < std::ssize(repeats) && !n.failed(); ++axis) {
    if (repeats[axis] == 1)
      continue;
    Shape shape(shapeOf(x));
    int64_t size = multiplySizes(shape[axis], repeats[axis]);
    shape.insert(shape.begin() + axis, repeats[axis]);
    x = reshapeAxes(n, n.broadcast(unsqueeze(n, x, axis), shape), axis,
                    axis + 2, {size});
  }
  n.yield(x);
}

static void convertConcat(NodeBuilder &n) {
  int64_t axis = n.intAttr("axis");
  Values parts = n.inputs();
  // PyTorch lets an empty vector join tensors of any rank, and exports it.
  auto isEmptyVector = [](Value x) { return shapeOf(x) == Ints{0}; };
  if (!llvm::all_of(parts, isEmptyVector))
    llvm::erase_if(parts, isEmptyVector);
  if (parts.size() == 1)
    n.checkAxis(axis, rankOf(parts.front()));
  n.yield(n.concat(parts, axis));
}

static void convertDepthToSpace(NodeBuilder &n) {
  Value x = n.input(0);
  int64_t block = n.intAttr("blocksize");
  if (!n.expectRank(x, "an input", 4) ||
      !n.expectList(block, "blocksize", 1, 1))
    return;
  Ints shape = shapeOf(x);
  int64_t channels = shape[1] / block / block;
  Value blocks =
      n.choiceAttr("mode", {"DCR", "CRD"}) == "DCR"
          ? n.transpose(reshapeAxes(n, x, 1, 2, {block, block, channels}),
                        {0, 3, 4, 1, 5, 2})
          : n.transpose(reshapeAxes(n, x, 1, 2, {channels, block, block}),
                        {0, 1, 4, 2, 5, 3});
  n.yield(n.reshape(blocks, {shape[0], channels, multiplySizes(shape[2], block),
                             multiplySizes(shape[3], block)}));
}

static void convertSpaceToDepth(NodeBuilder &n) {
  Value x = n.input(0);
  int64_t block = n.intAttr("blocksize");
  if (!n.expectRank(x, "an input", 4) ||
      !n.expectList(block, "blocksize", 1, 1))
    return;
  Ints shape = shapeOf(x);
  Value blocks = reshapeAxes(
      n, x, 2, 4, {shape[2] / block, block, shape[3] / block, block});
  blocks = n.choiceAttr("mode", {"DCR", "CRD"}) == "DCR"
               ? n.transpose(blocks, {0, 3, 5, 1, 2, 4})
               : n.transpose(blocks, {0, 1, 3, 5, 2, 4});
  n.yield(reshapeAxes(n, blocks, 1, 4,
                      {multiplySizes(multiplySizes(shape[1], block), block)}));
}

OpFamily getShapeOps() {
  static const OpEntry ops[] = {
      {"Concat", 4, variadic, convertConcat, "axis"},
      {"DepthToSpace", 1, 1, convertDepthToSpace, "blocksize mode"},
      {"Expand", 8, 2, convertExpand, "", "Known: `shape`."},
      {"Flatten", 1, 1, convertFlatten, "axis"},
      {"Reshape", 5, 2, convertReshape, "allowzero", "Known: `shape`."},
      {"Shape", 1, 1, convertShape, "end start"},
      {"Size", 1, 1, convertSize},
      {"SpaceToDepth", 1, 1, convertSpaceToDepth, "blocksize mode"},
      {"Squeeze", 1, 2, convertSqueeze, "axes", "Known: `axes`."},
      {"Tile", 6, 2, convertTile, "", "Known: `repeats`."},
      {"Transpose", 1, 1, convertTranspose, "perm"},
      {"Unsqueeze", 1, 2, convertUnsqueeze, "axes", "Known: `axes`."},
  };
  return ops;
}

} // namespace gcomp::onnx
