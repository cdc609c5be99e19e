//===- Elementwise.cpp - Evaluates elementwise ops ------------------------===//

#include "Families.h"
#include "LoopNest.h"
#include "Scalars.h"

#include <cstring>

using namespace mlir;

namespace gcomp::graph {

HostTensor convert(const HostTensor &x, Type to) {
  if (x.getElementType() == to)
    return x;
  RankedTensorType type = x.getType().clone(to);
  RankedTensorType stored = x.isSplat() ? RankedTensorType::get({}, to) : type;
  HostTensor result =
      HostTensor::create(stored, [&](MutableArrayRef<char> out) {
        convertScalars(Format(to), out.data(), Format(x.getElementType()),
                       x.getBytes().data(), stored.getNumElements());
      });
  return x.isSplat() ? splatOf(type, result) : result;
}

static void selectScalars(char *out, ArrayRef<Run> runs, int64_t width,
                          int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    Run chosen = runs[runs[0].data[runs[0].repeated ? 0 : i] ? 1 : 2];
    std::memcpy(out + i * width,
                chosen.data + (chosen.repeated ? 0 : i * width), width);
  }
}

MaybeTensor mapScalar(ScalarOp op, RankedTensorType type, Tensors operands) {
  bool isSplat = llvm::all_of(operands, std::mem_fn(&HostTensor::isSplat));
  if (!isSplat && !canAfford(type, operands))
    return std::nullopt;
  RankedTensorType stored =
      isSplat ? type.clone(Shape(type.getRank(), 1)) : type;
  SmallVector<Shape, 3> strides;
  SmallVector<int64_t, 3> widths;
  for (const HostTensor &operand : operands) {
    strides.push_back(broadcastStrides(operand, stored.getShape()));
    widths.push_back(elementBytes(operand.getElementType()));
  }
  SmallVector<Loop> loops = makeLoops(stored.getShape(), strides);
  Loop row = loops.pop_back_val();
  Format format(operands.back().getElementType());
  int64_t width = elementBytes(type.getElementType());

  bool ok = true;
  HostTensor result =
      HostTensor::create(stored, [&](MutableArrayRef<char> bytes) {
        char *out = bytes.data();
        runLoops(loops, [&](const Loop::Offsets &at) {
          std::array<Run, 3> runs;
          for (auto [i, operand] : llvm::enumerate(operands))
            runs[i] = {operand.getBytes().data() + at[i] * widths[i],
                       row.strides[i] == 0};
          if (op == ScalarOp::Select)
            selectScalars(out, runs, width, row.trips);
          else
            ok &= applyScalar(op, format, out, runs[0], runs[1], row.trips);
          out += row.trips * width;
        });
      });
  if (!ok)
    return std::nullopt;
  return isSplat ? splatOf(type, result) : result;
}

MaybeTensor evaluateElementwise(ElementwiseOp op, RankedTensorType type,
                                Tensors operands) {
  const HostTensor &x = operands.front();
  if (op.getScalarOp() == ScalarOp::Cast)
    return convert(x, type.getElementType());
  if (op.getScalarOp() != ScalarOp::Bitcast)
    return mapScalar(op.getScalarOp(), type, operands);
  if (x.isSplat())
    return splatOf(type, x);
  return HostTensor::create(type, [&](MutableArrayRef<char> out) {
    llvm::copy(x.getBytes(), out.begin());
  });
}

} // namespace gcomp::graph
