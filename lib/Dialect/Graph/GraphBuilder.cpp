//===- GraphBuilder.cpp - Checked construction of graph ops ---------------===//

#include "gcomp/Dialect/Graph/GraphBuilder.h"

#include "gcomp/Dialect/Graph/TensorOps.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace gcomp::graph {

Value GraphBuilder::apply(StringRef name, ValueRange operands,
                          ArrayRef<NamedAttribute> attributes) {
  if (hasFailed)
    return scalar(getF32Type(), 0);

  // The op starts with a stand-in result: making it turns the attributes into
  // the properties, with their defaults, that the shape rule reads.
  OperationState state(getLoc(), ("graph." + name).str(), operands,
                       RankedTensorType::get({}, getF32Type()), attributes);
  Operation *op = Operation::create(state);
  SmallVector<Type, 1> types;
  for (Value operand : operands) {
    if (!hasFailed && !isTensor(operand.getType())) {
      emitError() << "'" << name << "' expects tensors, found "
                  << formatType(operand.getType());
      hasFailed = true;
    }
  }
  hasFailed =
      hasFailed ||
      mlir::failed(mlir::cast<InferTypeOpInterface>(op).inferReturnTypes(
          getContext(), getLoc(), operands, op->getRawDictionaryAttrs(),
          op->getPropertiesStorage(), {}, types));
  if (hasFailed) {
    op->destroy();
    return scalar(getF32Type(), 0);
  }
  op->getResult(0).setType(types.front());
  return insert(op)->getResult(0);
}

NamedAttribute GraphBuilder::attribute(StringRef name, Ints values) {
  return getNamedAttr(name, getDenseI64ArrayAttr(values));
}

NamedAttribute GraphBuilder::attribute(StringRef name, int64_t value) {
  return getNamedAttr(name, getI64IntegerAttr(value));
}

NamedAttribute GraphBuilder::sizeList(StringRef name, const SizeList &sizes) {
  return getNamedAttr(name, getSizeList(getContext(), sizes));
}

NamedAttribute GraphBuilder::flag(StringRef name, bool value) {
  return getNamedAttr(name, getBoolAttr(value));
}

Value GraphBuilder::constant(const HostTensor &data) {
  return ConstantOp::create(*this, data.toAttribute());
}

Value GraphBuilder::splat(Type element, const SizeList &shape, double value) {
  Shape bounds = boundsOf(shape);
  // The broadcast also reports a shape that is not valid.
  if (isVarying(shape) || !isValidShape(bounds))
    return broadcast(scalar(element, value), shape);
  return constant(
      HostTensor::splat(RankedTensorType::get(bounds, element), value));
}

Value GraphBuilder::index(const Size &value) {
  if (!value.isValid()) {
    if (!std::exchange(hasFailed, true))
      emitError("computes a size that is too large or too long");
    return index(0);
  }
  if (!value.isFixed())
    return SizeOp::create(*this, value);
  return constant(HostTensor::ofInts(RankedTensorType::get({}, getI64Type()),
                                     value.highest()));
}

Value GraphBuilder::indices(const SizeList &values) {
  if (isVarying(values)) {
    auto asList = [&](const Size &size) { return reshape(index(size), 1); };
    return concat(llvm::map_to_vector(values, asList), 0);
  }
  return constant(HostTensor::ofInts(
      RankedTensorType::get({std::ssize(values)}, getI64Type()),
      boundsOf(values)));
}

void GraphBuilder::defineSize(Value count, const Size &size) {
  if (!hasFailed)
    hasFailed = mlir::failed(DefineSizeOp::create(*this, count, size).verify());
}

Value GraphBuilder::iota(const SizeList &shape, int64_t axis) {
  return apply("iota", {}, {sizeList("shape", shape), attribute("axis", axis)});
}

Value GraphBuilder::materialize(Operand operand, Value beside) {
  if (operand.value)
    return operand.value;
  assert(beside && "a number needs a tensor beside it");
  return scalar(isTensor(beside.getType()) ? elementOf(beside) : getF32Type(),
                operand.number);
}

static std::string opName(ScalarOp op) {
  return llvm::convertToSnakeFromCamelCase(stringifyScalarOp(op));
}

Value GraphBuilder::unary(ScalarOp op, Value x) { return apply(opName(op), x); }

Value GraphBuilder::binary(ScalarOp op, Operand a, Operand b) {
  return apply(opName(op), {materialize(a, b.value), materialize(b, a.value)});
}

Value GraphBuilder::select(Value cond, Operand a, Operand b) {
  return apply("select",
               {cond, materialize(a, b.value), materialize(b, a.value)});
}

Value GraphBuilder::cast(Value x, Type to) {
  if (elementOf(x) == to)
    return x;
  return apply("cast", x, getNamedAttr("to", TypeAttr::get(to)));
}

Value GraphBuilder::reshape(Value x, const SizeList &shape) {
  if (sizesOf(x) == shape)
    return x;
  return apply("reshape", x, sizeList("shape", shape));
}

Value GraphBuilder::transpose(Value x, Ints perm) {
  if (llvm::equal(perm, llvm::seq(rankOf(x))))
    return x;
  return apply("transpose", x, attribute("perm", perm));
}

Value GraphBuilder::broadcast(Value x, const SizeList &shape) {
  if (sizesOf(x) == shape)
    return x;
  return apply("broadcast", x, sizeList("shape", shape));
}

template <typename List>
static bool allAre(const List &values, int64_t value) {
  return llvm::count(values, value) == std::ssize(values);
}

Value GraphBuilder::slice(Value x, const SizeList &starts,
                          const SizeList &shape, Ints steps) {
  SmallVector<NamedAttribute> attributes = {sizeList("starts", starts),
                                            sizeList("shape", shape)};
  if (!allAre(steps, 1))
    attributes.push_back(attribute("steps", steps));
  else if (sizesOf(x) == shape && allAre(starts, 0))
    return x;
  return apply("slice", x, attributes);
}

Value GraphBuilder::sliceAxis(Value x, int64_t axis, const Size &start,
                              const Size &size, int64_t step) {
  int64_t rank = rankOf(x);
  if (axis < -rank || axis >= rank) {
    if (!std::exchange(hasFailed, true))
      emitError() << "cannot slice axis " << axis << " of "
                  << formatType(x.getType());
    return scalar(getF32Type(), 0);
  }
  axis = resolveAxis(axis, rank);
  Sizes starts(rank);
  Sizes shape = sizesOf(x);
  Shape steps(rank, 1);
  starts[axis] = start;
  shape[axis] = size;
  steps[axis] = step;
  return slice(x, starts, shape, steps);
}

Value GraphBuilder::pad(Value x, Operand value, const SizeList &low,
                        const SizeList &high, Ints interior) {
  SmallVector<NamedAttribute> attributes = {sizeList("low", low),
                                            sizeList("high", high)};
  if (!allAre(interior, 0))
    attributes.push_back(attribute("interior", interior));
  else if (allAre(low, 0) && allAre(high, 0))
    return x;
  return apply("pad", {x, materialize(value, x)}, attributes);
}

Value GraphBuilder::concat(ValueRange inputs, int64_t axis) {
  if (inputs.size() == 1)
    return inputs.front();
  return apply("concat", inputs, attribute("axis", axis));
}

Value GraphBuilder::gather(Value data, Value indices, int64_t axis) {
  return apply("gather", {data, indices}, attribute("axis", axis));
}

Value GraphBuilder::scatter(Value data, Value indices, Value updates,
                            int64_t axis, StringRef reduction) {
  return apply("scatter", {data, indices, updates},
               {attribute("axis", axis),
                getNamedAttr("reduction", getStringAttr(reduction))});
}

Value GraphBuilder::dynamicSlice(Value data, ValueRange starts,
                                 const SizeList &shape) {
  SmallVector<Value> operands = {data};
  llvm::append_range(operands, starts);
  return apply("dynamic_slice", operands, sizeList("shape", shape));
}

Value GraphBuilder::dynamicUpdateSlice(Value data, Value update,
                                       ValueRange starts) {
  SmallVector<Value> operands = {data, update};
  llvm::append_range(operands, starts);
  return apply("dynamic_update_slice", operands);
}

Value GraphBuilder::reduce(ScalarOp combiner, Value x, Ints axes,
                           bool keepdims) {
  if (axes.empty())
    return x;
  std::string kind = combiner == ScalarOp::Add   ? "sum"
                     : combiner == ScalarOp::Mul ? "prod"
                                                 : opName(combiner);
  return apply("reduce_" + kind, x,
               {attribute("axes", axes), flag("keepdims", keepdims)});
}

Value GraphBuilder::mean(Value x, Ints axes, bool keepdims) {
  if (axes.empty())
    return x;
  return apply("reduce_mean", x,
               {attribute("axes", axes), flag("keepdims", keepdims)});
}

Value GraphBuilder::softmax(Value x, int64_t axis) {
  return apply("softmax", x, attribute("axis", axis));
}

Value GraphBuilder::matmul(Value a, Value b) { return apply("matmul", {a, b}); }

Value GraphBuilder::applyWindow(StringRef name, ValueRange operands,
                                const Window &window, NamedAttribute own) {
  SmallVector<NamedAttribute> attributes = {
      own, flag("channels_last", window.channelsLast)};
  auto addUnless = [&](StringRef key, Ints values, int64_t fallback) {
    if (!allAre(values, fallback))
      attributes.push_back(attribute(key, values));
  };
  addUnless("strides", window.strides, 1);
  addUnless("dilations", window.dilations, 1);
  addUnless("low", window.low, 0);
  addUnless("high", window.high, 0);
  return apply(name, operands, attributes);
}

Value GraphBuilder::conv(Value x, Value w, const Window &window,
                         int64_t groups) {
  return applyWindow("conv", {x, w}, window, attribute("groups", groups));
}

Value GraphBuilder::convTranspose(Value x, Value w, const Window &window,
                                  int64_t groups) {
  return applyWindow("conv_transpose", {x, w}, window,
                     attribute("groups", groups));
}

Value GraphBuilder::pool(ScalarOp combiner, Value x, const Window &window) {
  return applyWindow(combiner == ScalarOp::Max ? "max_pool" : "sum_pool", x,
                     window, attribute("window", window.sizes));
}

} // namespace gcomp::graph
