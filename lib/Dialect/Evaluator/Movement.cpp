//===- Movement.cpp - Evaluates the ops that move data --------------------===//

#include "Families.h"
#include "Scalars.h"

#include "gcomp/Dialect/Graph/StridedCopy.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cstring>
#include <numeric>

using namespace mlir;

namespace gcomp::graph {

static int64_t widthOf(const HostTensor &x) {
  return elementBytes(x.getElementType());
}

static int64_t dot(ArrayRef<int64_t> a, ArrayRef<int64_t> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), int64_t{0});
}

HostTensor splatOf(RankedTensorType type, const HostTensor &x) {
  auto bits = std::make_shared<uint64_t>(x.getBits(0));
  return {type,
          ArrayRef(reinterpret_cast<const char *>(bits.get()), widthOf(x)),
          bits};
}

Shape broadcastStrides(const HostTensor &x, ArrayRef<int64_t> shape) {
  Shape strides(shape.size(), 0);
  if (x.isSplat())
    return strides;
  int64_t stride = 1;
  for (auto [slot, size] :
       llvm::zip(llvm::reverse(strides), llvm::reverse(x.getShape()))) {
    slot = size == 1 ? 0 : stride;
    stride *= size;
  }
  return strides;
}

static Shape stridesOf(const HostTensor &x) {
  return broadcastStrides(x, x.getShape());
}

/// Writes `x` into `out` with `strides`, from element `offset` on.
static void place(MutableArrayRef<char> out, const HostTensor &x,
                  int64_t offset, ArrayRef<int64_t> strides) {
  if (x.size() != 0)
    copyStrided(out.data() + offset * widthOf(x), x.getBytes().data(),
                widthOf(x), x.getShape(), stridesOf(x), strides);
}

static void placeWhole(MutableArrayRef<char> out, const HostTensor &x) {
  place(out, x, 0, rowMajorStrides(x.getShape()));
}

HostTensor dense(const HostTensor &x) {
  if (!x.isSplat() || x.size() == 1)
    return x;
  return HostTensor::create(
      x.getType(), [&](MutableArrayRef<char> out) { placeWhole(out, x); });
}

/// The tensor of `type` that reads `x` with `strides`, from element `offset`.
static HostTensor extract(RankedTensorType type, const HostTensor &x,
                          int64_t offset, ArrayRef<int64_t> strides) {
  if (x.isSplat())
    return splatOf(type, x);
  return HostTensor::create(type, [&](MutableArrayRef<char> out) {
    copyStrided(out.data(), x.getBytes().data() + offset * widthOf(x),
                widthOf(x), type.getShape(), strides);
  });
}

HostTensor permute(const HostTensor &x, ArrayRef<int64_t> perm) {
  Shape own = stridesOf(x);
  Shape shape;
  Shape strides;
  for (int64_t axis : perm) {
    shape.push_back(x.getShape()[axis]);
    strides.push_back(own[axis]);
  }
  return extract(x.getType().clone(shape), x, 0, strides);
}

static HostTensor slice(RankedTensorType type, const HostTensor &x,
                        ArrayRef<int64_t> starts, ArrayRef<int64_t> steps) {
  Shape strides = stridesOf(x);
  int64_t offset = dot(starts, strides);
  for (auto [stride, step, size] : llvm::zip(strides, steps, type.getShape()))
    stride *= size == 1 ? 0 : step;
  return extract(type, x, offset, strides);
}

/// The first of `parts` that is not empty, if all hold one and the same value.
static const HostTensor *findCommonSplat(Tensors parts) {
  const HostTensor *common = nullptr;
  for (const HostTensor &part : parts) {
    if (part.size() == 0)
      continue;
    if (!part.isSplat() || (common && common->getBits(0) != part.getBits(0)))
      return nullptr;
    common = common ? common : &part;
  }
  return common;
}

static HostTensor iota(IotaOp op, RankedTensorType type) {
  int64_t axis = resolveAxis(op.getAxis(), type.getRank());
  int64_t size = type.getDimSize(axis);
  Shape strides(type.getRank(), 0);
  strides[axis] = 1;
  return extract(
      type,
      HostTensor::ofInts(type.clone({size}), llvm::to_vector(llvm::seq(size))),
      0, strides);
}

static HostTensor pad(PadOp op, RankedTensorType type, Tensors operands) {
  const HostTensor &x = operands[0];
  return HostTensor::create(type, [&](MutableArrayRef<char> out) {
    placeWhole(out, splatOf(type, operands[1]));
    if (x.size() == 0)
      return;
    Shape strides = rowMajorStrides(type.getShape());
    int64_t offset = dot(op.getLow(), strides);
    Shape gaps = valuesOr(op.getInterior(), type.getRank(), 0);
    for (auto [stride, gap, size] : llvm::zip(strides, gaps, x.getShape()))
      stride *= size == 1 ? 0 : gap + 1;
    place(out, x, offset, strides);
  });
}

static HostTensor concat(ConcatOp op, RankedTensorType type, Tensors parts) {
  int64_t axis = resolveAxis(op.getAxis(), type.getRank());
  Shape strides = rowMajorStrides(type.getShape());
  return HostTensor::create(type, [&](MutableArrayRef<char> out) {
    int64_t position = 0;
    for (const HostTensor &part : parts) {
      place(out, part, position * strides[axis], strides);
      position += part.getShape()[axis];
    }
  });
}

/// An element of `indices` that counts from the front, or -1 if it names none
/// of `limit` places.
static int64_t resolveIndex(const HostTensor &indices, int64_t position,
                            int64_t limit) {
  int64_t index = indices.getInt(position);
  if (index < 0 && !isUnsigned(indices.getElementType()))
    index += limit;
  return index < 0 || index >= limit ? -1 : index;
}

static bool areInRange(const HostTensor &indices, int64_t limit) {
  for (int64_t i = 0, n = indices.isSplat() ? 1 : indices.size(); i < n; ++i)
    if (resolveIndex(indices, i, limit) < 0)
      return false;
  return true;
}

/// Calls `visit` with the element offsets in data and in the gathered tensor,
/// and the length, of each row that `indices` select.
static void forEachRow(ArrayRef<int64_t> shape, int64_t axis,
                       const HostTensor &indices,
                       function_ref<void(int64_t, int64_t, int64_t)> visit) {
  int64_t length = product(shape.drop_front(axis + 1));
  int64_t count = indices.size();
  for (int64_t i = 0, outer = product(shape.take_front(axis)); i < outer; ++i)
    for (int64_t j = 0; j < count; ++j)
      visit((i * shape[axis] + resolveIndex(indices, j, shape[axis])) * length,
            (i * count + j) * length, length);
}

static MaybeTensor gather(GatherOp op, RankedTensorType type,
                          Tensors operands) {
  const HostTensor &data = operands[0];
  int64_t axis = resolveAxis(op.getAxis(), data.getType().getRank());
  if (!areInRange(operands[1], data.getShape()[axis]))
    return std::nullopt;
  if (data.isSplat())
    return splatOf(type, data);
  if (!canAfford(type, operands))
    return std::nullopt;
  int64_t width = widthOf(data);
  return HostTensor::create(type, [&](MutableArrayRef<char> out) {
    forEachRow(data.getShape(), axis, operands[1],
               [&](int64_t from, int64_t to, int64_t length) {
                 std::memcpy(&out[to * width], &data.getBytes()[from * width],
                             length * width);
               });
  });
}

static MaybeTensor scatter(ScatterOp op, RankedTensorType type,
                           Tensors operands) {
  int64_t axis = resolveAxis(op.getAxis(), type.getRank());
  if (!canAfford(type, operands) ||
      !canAfford(operands[2].getType(), operands) ||
      !areInRange(operands[1], type.getDimSize(axis)))
    return std::nullopt;
  HostTensor updates = dense(operands[2]);
  Format format(type.getElementType());
  std::optional<ScalarOp> combiner = op.getCombiner();
  return HostTensor::create(type, [&](MutableArrayRef<char> out) {
    placeWhole(out, operands[0]);
    forEachRow(type.getShape(), axis, operands[1],
               [&](int64_t to, int64_t from, int64_t length) {
                 char *row = &out[to * format.bytes];
                 const char *update = &updates.getBytes()[from * format.bytes];
                 if (combiner)
                   applyScalar(*combiner, format, row, {row}, {update}, length);
                 else
                   std::memcpy(row, update, length * format.bytes);
               });
  });
}

/// The values of `starts`, if `block` then lies inside `data`.
static std::optional<Shape> readStarts(Tensors starts, const HostTensor &data,
                                       ArrayRef<int64_t> block) {
  Shape values;
  for (auto [start, limit, size] : llvm::zip(starts, data.getShape(), block)) {
    values.push_back(start.getInt(0));
    if (values.back() < 0 || values.back() > limit - size)
      return std::nullopt;
  }
  return values;
}

static MaybeTensor updateSlice(RankedTensorType type, Tensors operands) {
  std::optional<Shape> starts =
      readStarts(operands.drop_front(2), operands[0], operands[1].getShape());
  if (!starts)
    return std::nullopt;
  if (findCommonSplat(operands.take_front(2)))
    return splatOf(type, operands[0]);
  if (!canAfford(type, operands))
    return std::nullopt;
  Shape strides = rowMajorStrides(type.getShape());
  return HostTensor::create(type, [&](MutableArrayRef<char> out) {
    placeWhole(out, operands[0]);
    place(out, operands[1], dot(*starts, strides), strides);
  });
}

MaybeTensor evaluateMovement(Operation *op, RankedTensorType type,
                             Tensors operands) {
  if (isa<BroadcastOp, PadOp, ConcatOp>(op))
    if (const HostTensor *common = findCommonSplat(operands))
      return splatOf(type, *common);
  if (isa<IotaOp, BroadcastOp, PadOp, ConcatOp>(op) &&
      !canAfford(type, operands))
    return std::nullopt;

  int64_t rank = type.getRank();
  return TypeSwitch<Operation *, MaybeTensor>(op)
      .Case([&](IotaOp op) { return iota(op, type); })
      .Case([&](ReshapeOp) { return operands[0].reshape(type.getShape()); })
      .Case([&](TransposeOp op) {
        return permute(operands[0], op.getPermutation());
      })
      .Case([&](BroadcastOp) {
        return extract(type, operands[0], 0,
                       broadcastStrides(operands[0], type.getShape()));
      })
      .Case([&](SliceOp op) {
        return slice(type, operands[0], op.getStarts(),
                     valuesOr(op.getSteps(), rank, 1));
      })
      .Case([&](PadOp op) { return pad(op, type, operands); })
      .Case([&](ConcatOp op) { return concat(op, type, operands); })
      .Case([&](GatherOp op) { return gather(op, type, operands); })
      .Case([&](ScatterOp op) { return scatter(op, type, operands); })
      .Case([&](DynamicSliceOp) -> MaybeTensor {
        std::optional<Shape> starts =
            readStarts(operands.drop_front(), operands[0], type.getShape());
        if (!starts)
          return std::nullopt;
        return slice(type, operands[0], *starts, Shape(rank, 1));
      })
      .Case([&](DynamicUpdateSliceOp) { return updateSlice(type, operands); })
      .Default([](Operation *) { return std::nullopt; });
}

} // namespace gcomp::graph
