//===- TensorReader.cpp - Computes elements on demand ---------------------===//

#include "Emit/TensorReader.h"

#include "Emit/Conversions.h"
#include "Extents/OpExtents.h"
#include "KernelOps.h"
#include "Lower/Rewriting.h"

#include "gcomp/Dialect/Graph/Quantize.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;

namespace gcomp {

Value TensorReader::read(Value tensor, const Index &index) {
  if (Value elements = bound.lookup(tensor))
    return elements;
  Value &result = known[{tensor.getAsOpaquePointer(), index.key()}];
  if (result && b.isAvailable(result))
    return result;
  Value whole = memory.contains(tensor)
                    ? tryLoad(tensor, index)
                    : tryCompute(tensor.getDefiningOp(), index);
  return result = whole ? whole : readEachLane(tensor, index);
}

Value TensorReader::tryLoad(Value tensor, const Index &index) {
  const Memory &stored = memory.at(tensor);
  std::optional<Index> place = b.tryWrap(index - stored.first, stored.ring);
  return place ? b.loadAt(stored.pointer, b.registerType(elementOf(tensor)),
                          *place)
               : Value();
}

Value TensorReader::readEachLane(Value tensor, const Index &index) {
  assert(index.hasLanes());
  // Lanes are counted for f32, and the widest type has twice the bytes.
  if (!laneBuffer)
    laneBuffer = b.allocate(maxVectorsAtOnce * 2 * b.getMachine().vectorBytes);
  b.forEach(index.lanes(), [&](const Index &lane) {
    b.storeAt(read(tensor, index.atLane(lane)), laneBuffer, lane);
  });
  return b.load(laneBuffer, b.registerType(elementOf(tensor)), index.lanes());
}

Value TensorReader::tryCompute(Operation *op, const Index &index) {
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](ConstantOp op) {
        return b.fromBits(b.registerType(elementOf(op)),
                          HostTensor::of(op.getValue()).getBits(0));
      })
      .Case([&](ViewOp op) {
        if (auto fixed = sourceIndices.find(op); fixed != sourceIndices.end())
          return read(op.getSource(), fixed->second);
        Value direct = readMapped(op.getSource(), op.getMap(), index);
        return direct ? direct : readInterleaved(op, index);
      })
      .Case([&](DynamicSliceOp op) {
        Value data = op.getData();
        return readMapped(data,
                          StridedMap::block(shapeOf(data), {}, shapeOf(op)),
                          index, starts.at(op));
      })
      .Case([&](ElementwiseOp op) { return readElementwise(op, index); })
      .Case([&](MaskOp op) { return readMask(op, index); })
      .Case([&](IotaOp op) { return readIota(op, index); })
      .Case([&](GatherOp op) { return readGather(op, index); })
      .Case([&](ConcatOp op) { return readConcat(op, index); })
      .Case([&](PadOp op) { return readPad(op, index); })
      .Case([&](ReduceOp op) { return readReduction(op, index); })
      .Case([&](ContractionOp op) { return readProduct(op, index); })
      .DefaultUnreachable("fusion makes this op a root");
}

/// Whether `tensor` is a row less its maximum, as in a softmax.
static bool isBelowRowMaximum(Value tensor) {
  // What a mask keeps out of the maximum is dead.
  auto strip = [](Value x) {
    return stripReshapes(stripMasks(stripReshapes(x)));
  };
  auto difference = stripReshapes(tensor).getDefiningOp<ElementwiseOp>();
  if (!difference || difference.getScalarOp() != ScalarOp::Sub)
    return false;
  auto view = stripReshapes(difference->getOperand(1)).getDefiningOp<ViewOp>();
  auto maximum =
      view ? stripReshapes(view.getSource()).getDefiningOp<ReduceMaxOp>()
           : ReduceMaxOp();
  return maximum && rowLengthOf(maximum) > 0 &&
         rowLengthOf(maximum) == broadcastRowOf(view) &&
         strip(maximum.getX()) == strip(difference->getOperand(0));
}

/// Whether all elements of `tensor` are whole numbers of at most 8 bits.
static bool isZeroPoint(Value tensor) {
  tensor = stripViews(tensor);
  if (std::optional<double> number = getSplatValue(tensor))
    return std::abs(*number) <= UINT8_MAX && *number == std::trunc(*number);
  auto cast = tensor.getDefiningOp<ElementwiseOp>();
  return cast && cast.getScalarOp() == ScalarOp::Cast &&
         isByte(elementOf(cast->getOperand(0)));
}

Value TensorReader::readQuantized(ElementwiseOp op, const Index &index) {
  auto computedAs = [&](Value tensor, ScalarOp kind) -> Operation * {
    auto source = tensor.getDefiningOp<ElementwiseOp>();
    return source && source.getScalarOp() == kind && !memory.contains(tensor)
               ? source
               : nullptr;
  };
  Value x = op->getOperand(0);
  Type to = elementOf(op->getResult(0));
  if (op.getScalarOp() != ScalarOp::Cast || !isByte(to) ||
      !elementOf(x).isF32())
    return {};
  Operation *sum = computedAs(x, ScalarOp::Add);
  Operation *round = computedAs(sum ? sum->getOperand(0) : x, ScalarOp::Round);
  if (!round || (sum && !isZeroPoint(sum->getOperand(1))))
    return {};
  Value zero = sum ? read(sum->getOperand(1), index) : Value();
  return emitRoundToByte(b, read(round->getOperand(0), index), zero, to);
}

Value TensorReader::readElementwise(ElementwiseOp op, const Index &index) {
  if (Value bytes = readQuantized(op, index))
    return bytes;
  Values operands;
  for (Value operand : op->getOperands())
    operands.push_back(read(operand, index));
  Type from = elementOf(op->getOperands().back());
  Type to = elementOf(op->getResult(0));
  if (op.getScalarOp() == ScalarOp::Cast)
    return emitCast(b, operands[0], from, to);
  if (op.getScalarOp() == ScalarOp::Exp && isBelowRowMaximum(op->getOperand(0)))
    return scalars.emitExpUpToZero(from, operands[0]);
  if (op.getScalarOp() == ScalarOp::Bitcast)
    return b.bitcast(operands[0], b.registerType(to));
  scalars.blame(op);
  return scalars.emit(op.getScalarOp(), from, operands);
}

Value TensorReader::readMapped(Value source, const StridedMap &map,
                               const Index &index, const Index &shift) {
  std::optional<Index> mapped = b.tryApply(map, index);
  return mapped ? read(source, *mapped + shift) : Value();
}

Value TensorReader::readInterleaved(ViewOp view, const Index &index) {
  int64_t ways = interleavedWaysOf(view);
  int64_t each = index.lanes() / ways;
  if (ways == 1 || index.laneStride() != 1 || index.lanes() % ways != 0 ||
      each < 2)
    return {};
  Values parts;
  for (int64_t way = 0; way < ways; ++way) {
    Value part = readMapped(view.getSource(), view.getMap(),
                            index.atLane(way) + Index::ramp(each) * ways);
    if (!part)
      return {};
    parts.push_back(b.splat(part, each));
  }
  // Each round joins the first half of the parts with the second.
  for (; parts.size() > 1; each *= 2) {
    SmallVector<int64_t> order;
    for (int64_t lane = 0; lane < each; ++lane)
      order.append({lane, lane + each});
    size_t half = parts.size() / 2;
    for (size_t i = 0; i < half; ++i)
      parts[i] = b.shuffle(parts[i], parts[i + half], order);
    parts.truncate(half);
  }
  return parts.front();
}

Value TensorReader::readMask(MaskOp op, const Index &index) {
  Value elements = read(op.getX(), index);
  Value count = read(op.getCount(), 0);
  AxisSplit split(op, op.getAxis());
  std::optional<Index> coordinate = b.tryApply(coordinateMap(split), index);
  int64_t lanes = index.lanes();
  auto choose = [&](Value isLive) {
    return b.select(b.splat(isLive, lanes), elements, read(op.getFill(), 0));
  };
  if (!coordinate)
    return choose(b.lt(
        b.rem(b.div(b.valueOf(index), split.inner, true), split.size, true),
        count));
  if (coordinate->laneStride() != 1)
    return choose(b.lt(b.valueOf(*coordinate), count));

  // Along a row, all vectors but the last are live.
  Value left =
      b.sub(b.clamp(count, split.size), b.valueOf(coordinate->atLane(0)));
  return b.branch(
      b.lt(left, lanes),
      [&] {
        // Narrow numbers give a mask that fits f32.
        Type i32 = b.intType(32);
        return Values{choose(b.lt(b.convert(b.valueOf(Index::ramp(lanes)), i32),
                                  b.convert(b.clamp(left, lanes), i32)))};
      },
      [&] { return Values{b.splat(elements, lanes)}; })[0];
}

Value TensorReader::readIota(IotaOp op, const Index &index) {
  std::optional<Index> coordinate =
      b.tryApply(coordinateMap({op, op.getAxis()}), index);
  return coordinate ? b.valueOf(*coordinate) : Value();
}

Value TensorReader::addressOf(Value tensor, const Index &index) {
  auto view = tensor.getDefiningOp<ViewOp>();
  if (!view)
    return b.address(memory.at(tensor).pointer,
                     b.registerType(elementOf(tensor)), index);
  std::optional<Index> mapped = b.tryApply(view.getMap(), index);
  return mapped ? addressOf(view.getSource(), *mapped) : Value();
}

//===----------------------------------------------------------------------===//
// Run-time positions
//===----------------------------------------------------------------------===//

LiveUnits TensorReader::findLive(const Extents &extents, int64_t size) {
  return LiveUnits::within(b, extents, size,
                           [&](Value count) { return read(count, 0); });
}

SmallVector<LiveUnits> TensorReader::findLiveAxes(const Extents &extents,
                                                  ArrayRef<int64_t> shape) {
  SmallVector<LiveUnits> axes;
  for (auto [axis, size] : llvm::zip(extents.perAxis(shape), shape))
    axes.push_back(findLive(axis, size));
  return axes;
}

Value TensorReader::findLiveTerms(Operation *op) {
  return findLive(getRecordedExtents(op), countTerms(op)).end(b);
}

Value TensorReader::readInteger(Value tensor, const Index &at) {
  return b.convert(read(tensor, at), b.intType(64),
                   isUnsigned(elementOf(tensor)));
}

Value TensorReader::checkPositions(Operation *op, Value positions,
                                   int64_t size) {
  Value outside = b.compare(ScalarOp::Ge, positions, b.i64(size), true);
  scalars.blame(op);
  scalars.failIf(outside, Status::Index);
  return b.select(outside, 0, positions);
}

Value TensorReader::readIndices(Operation *op, const Index &at, int64_t size) {
  Value indices = op->getOperand(1);
  Value positions = readInteger(indices, at);
  if (!isUnsigned(elementOf(indices)))
    positions = b.select(b.lt(positions, 0), b.add(positions, size), positions);
  return checkPositions(op, positions, size);
}

std::optional<Index> TensorReader::readPositions(Operation *op, const Index &at,
                                                 int64_t size) {
  Value indices = op->getOperand(1);
  auto known = op->getAttrOfType<IndicesAttr>(indicesAttr);
  if (!at.hasLanes())
    return b.variable(
        known ? readInteger(indices, at) : readIndices(op, at, size), size);
  int64_t run = indexRunOf(op);
  auto within = run > 1 ? b.tryDivide(at, run) : std::nullopt;
  if (!within || within->quotient.hasLanes())
    return std::nullopt;
  return b.variable(readInteger(indices, within->quotient * run),
                    size - ((run - 1) * known.getStep())) +
         within->remainder * known.getStep();
}

Index TensorReader::locateBlock(Operation *op, Value data, ValueRange starts,
                                ArrayRef<int64_t> block) {
  Index first;
  for (auto [start, whole, size, stride] : llvm::zip(
           starts, shapeOf(data), block, rowMajorStrides(shapeOf(data)))) {
    int64_t places = whole - size + 1;
    Value checked = checkPositions(op, readInteger(start, 0), places);
    first = first + b.variable(checked, places) * stride;
  }
  return first;
}

void TensorReader::resolveStarts(Operation *view) {
  Index first;
  if (auto slice = dyn_cast<DynamicSliceOp>(view)) {
    first =
        locateBlock(view, slice.getData(), slice.getStarts(), shapeOf(slice));
  } else {
    auto gather = cast<GatherOp>(view);
    first = *readPositions(gather, 0,
                           AxisSplit(gather.getData(), gather.getAxis()).size);
  }
  starts[view->getResult(0)] = first;
}

/// Whether an element of `tensor` takes so little code that each lane can have
/// its own: a load, at a position that may be looked up.
static bool isLoaded(Value tensor, int depth = 3) {
  Operation *op = tensor.getDefiningOp();
  return !op || (depth > 0 && isa<ViewOp, GatherOp, DynamicSliceOp>(op) &&
                 llvm::all_of(op->getOperands(), [&](Value operand) {
                   return isLoaded(operand, depth - 1);
                 }));
}

Value TensorReader::readGather(GatherOp op, const Index &index) {
  AxisSplit data(op.getData(), op.getAxis());
  auto within = b.tryDivide(index, data.inner);
  auto slice = within ? b.tryDivide(within->quotient, countOf(op.getIndices()))
                      : std::nullopt;
  if (!within || !slice)
    return {};
  const Index &at = slice->remainder;
  std::optional<Index> position =
      isDynamicView(op) ? starts.at(op) : readPositions(op, at, data.size);
  Value zero = b.number(b.registerType(elementOf(op)), 0);
  Index first = slice->quotient * (data.size * data.inner) + within->remainder;
  if (position)
    return data.size == 0 ? zero
                          : read(op.getData(), first + *position * data.inner);
  if (data.size == 0 || first.hasLanes() || !isLoaded(op.getData()))
    return {};

  // Indices are computed and checked as a vector, unless they need neither.
  Value checked;
  if (!op->hasAttr(indicesAttr) || !isLoaded(op.getIndices()))
    checked = b.splat(readIndices(op, at, data.size), at.lanes());
  Value elements = b.splat(zero, at.lanes());
  for (int64_t lane = 0; lane < at.lanes(); ++lane) {
    Index own = checked ? b.variable(b.takeLanes(checked, lane, 1), data.size)
                        : *readPositions(op, at.atLane(lane), data.size);
    elements =
        b.insert(read(op.getData(), first + own * data.inner), elements, lane);
  }
  return elements;
}

//===----------------------------------------------------------------------===//
// Pieces
//===----------------------------------------------------------------------===//

Value TensorReader::readConcat(ConcatOp op, const Index &index) {
  // Along the axis, positions count in runs, so that all lanes have one piece.
  int64_t run = uniformRunOf(op);
  int64_t outer = AxisSplit(op, op.getAxis()).outer;
  auto within = b.tryDivide(index, run);
  if (!within || within->quotient.hasLanes())
    return {};
  auto [slab, position] = b.divide(within->quotient, countOf(op) / outer / run);

  std::function<Values(ValueRange, int64_t)> choose = [&](ValueRange pieces,
                                                          int64_t first) {
    int64_t runs = countOf(pieces.front()) / outer / run;
    Value local = b.valueOf(position - first);
    auto here = [&] {
      Index at = (slab * runs + b.variable(local, runs)) * run;
      return Values{
          b.splat(read(pieces.front(), at + within->remainder), index.lanes())};
    };
    if (pieces.size() == 1)
      return here();
    return b.branch(b.below(local, runs), here,
                    [&] { return choose(pieces.drop_front(), first + runs); });
  };
  return choose(op.getInputs(), 0).front();
}

Value TensorReader::readPad(PadOp op, const Index &index) {
  int64_t run = uniformRunOf(op);
  auto within = b.tryDivide(index, run);
  if (!within || within->quotient.hasLanes())
    return {};
  ArrayRef<int64_t> sizes = shapeOf(op.getX());
  Shape interior = valuesOr(op.getInterior(), sizes.size(), 0);
  Shape strides = rowMajorStrides(sizes);
  size_t axes = sizes.size();
  while (axes > 0 && sizes[axes - 1] == shapeOf(op)[axes - 1])
    --axes;

  Value inside = b.number(b.intType(1), 1);
  Index rest = within->quotient;
  Index source = within->remainder;
  for (size_t axis = axes; axis-- > 0;) {
    auto [outer, coordinate] = b.divide(rest, shapeOf(op)[axis]);
    rest = outer;
    if (sizes[axis] != shapeOf(op)[axis]) {
      // A position before the start wraps around to one far past the end.
      Value position = b.valueOf(coordinate - op.getLow()[axis]);
      if (interior[axis] > 0) {
        inside = b.bitAnd(inside,
                          b.eq(b.rem(position, interior[axis] + 1, true), 0));
        position = b.div(position, interior[axis] + 1, true);
      }
      inside = b.bitAnd(inside, b.below(position, sizes[axis]));
      coordinate = b.variable(position, sizes[axis]);
    }
    source = source + coordinate * strides[axis];
  }
  auto side = [&](Value tensor, const Index &at) {
    return Values{b.splat(read(tensor, at), index.lanes())};
  };
  return b.branch(
      inside, [&] { return side(op.getX(), source); },
      [&] { return side(op.getValue(), 0); })[0];
}

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

Value TensorReader::neutral(ReduceOp op) {
  Type element = elementOf(op->getResult(0));
  return b.fromBits(b.registerType(element),
                    neutralElement(op.getCombiner(), element).getBits(0));
}

Value TensorReader::accumulate(ReduceOp op, Value sum, const Index &index) {
  Value operand = stripReshapes(op->getOperand(0));
  auto product = operand.getDefiningOp<ElementwiseOp>();
  if (sum && op.getCombiner() == ScalarOp::Add && product &&
      product.getScalarOp() == ScalarOp::Mul && !memory.contains(operand)) {
    Value left = read(product->getOperand(0), index);
    return b.mulAdd(left, read(product->getOperand(1), index), sum);
  }
  Value term = read(operand, index);
  return sum ? scalars.emit(op.getCombiner(), elementOf(operand), {term, sum})
             : term;
}

Value TensorReader::readReduction(ReduceOp op, const Index &index) {
  AxisSplit split(op->getOperand(0), 1);
  auto within = b.tryDivide(index, split.inner);
  if (!within)
    return {};
  Index first =
      within->quotient * (split.size * split.inner) + within->remainder;
  auto terms = op->getAttrOfType<TermsAttr>(termsAttr);
  // Unrolled code needs no neutral element to start from.
  Value start =
      terms.getUnrolled() ? Value() : b.splat(neutral(op), index.lanes());
  Values sums = b.foldTerms(
      split.size, 1, terms, Values(terms.getChains(), start),
      [&](const Index &term, Values sum) {
        return Values{accumulate(op, sum[0], first + term * split.inner)};
      },
      terms.getUnrolled() ? Value() : findLiveTerms(op));
  for (Value sum : llvm::drop_begin(sums))
    sums[0] = scalars.emit(op.getCombiner(), elementOf(op->getResult(0)),
                           {sums[0], sum});
  return sums[0];
}

Value TensorReader::readFactor(ContractionOp op, Value operand,
                               const Index &index) {
  return emitCast(b, read(operand, index), elementOf(operand),
                  op.getAccumulator());
}

Index TensorReader::locateRight(ContractionOp op, const Index &batch,
                                const Index &depth, const Index &column) {
  if (!op.getPanels())
    return (batch * op.getK() + depth) * op.getN() + column;
  auto [panel, within] = b.divide(column, op.getPanels()->getWidth());
  Index number = batch * shapeOf(op.getRight())[1] + panel;
  auto [word, inWord] = b.divide(depth, op.getGroup() * op.getStepsPerRow());
  return (number * shapeOf(op.getRight())[2] + word * op.getGroup()) *
             op.getPitch() +
         within * op.getGroup() + inWord;
}

Value TensorReader::readProduct(ContractionOp op, const Index &index) {
  if (index.hasLanes())
    return {};
  SmallVector<Index> at = b.split(index, shapeOf(op));
  Index row = (at[0] * op.getM() + at[1]) * op.getK();
  Value zero = b.number(b.registerType(op.getAccumulator()), 0);
  Values sum = b.foldTerms(
      op.getK(), 1, op->getAttrOfType<TermsAttr>(termsAttr), {zero},
      [&](const Index &i, Values sum) {
        Value left = readFactor(op, op.getLeft(), row + i);
        Value right =
            readFactor(op, op.getRight(), locateRight(op, at[0], i, at[2]));
        return Values{b.add(sum[0], b.mul(left, right))};
      },
      findLiveTerms(op));
  return emitCast(b, sum[0], op.getAccumulator(), elementOf(op));
}

} // namespace gcomp
