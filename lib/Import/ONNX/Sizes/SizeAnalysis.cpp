//===- SizeAnalysis.cpp - Shape arithmetic on sizes that vary -------------===//

#include "SizeAnalysis.h"

#include "gcomp/Dialect/Graph/ElementwiseOps.h"
#include "gcomp/Dialect/Graph/ScalarClass.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <cmath>

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// The longest list that describes a shape is the two paddings of each axis.
constexpr int64_t maxShort = 2 * maxRank;
/// A sum of more unknowns is one unknown, so that a chain of sums stays linear.
constexpr size_t maxUnknowns = 16;
/// Factors such as 0.5 and 1.25 have no more bits after the point.
constexpr int64_t fractionScale = 256;

using MaybeFact = std::optional<Fact>;

std::string Fact::getFormula() const {
  std::string text = size.spell();
  for (auto [number, factor] : unknowns)
    text += " " + std::to_string(factor) + "#" + std::to_string(number);
  return text;
}

//===----------------------------------------------------------------------===//
// Formulas. Their intervals are filled in later.
//===----------------------------------------------------------------------===//

static Fact exactly(const Size &size) { return {size, {}, Interval::of(size)}; }

/// `a + b * factor`.
static MaybeFact addMultiple(Fact a, const Fact &b, int64_t factor) {
  a.size = a.size + b.size * factor;
  for (auto [number, own] : b.unknowns) {
    Size total = Size(own) * factor + a.unknowns[number];
    if (!total.isValid())
      return std::nullopt;
    a.unknowns[number] = total.highest();
  }
  std::erase_if(a.unknowns, [](const auto &term) { return term.second == 0; });
  return a.unknowns.size() <= maxUnknowns ? MaybeFact(a) : std::nullopt;
}

/// 1 or 0.
static Size isPositive(const Size &x) { return Size::min(Size::max(x, 0), 1); }

static Size compareSizes(ScalarOp op, const Size &a, const Size &b) {
  using enum ScalarOp;
  if (op == Eq || op == Ne) {
    Size differ = a.mayEqual(b) ? isPositive(Size::max(a - b, b - a)) : 1;
    return op == Ne ? differ : 1 - differ;
  }
  Size less = isPositive(op == Lt || op == Ge ? b - a : a - b);
  return op == Lt || op == Gt ? less : 1 - less;
}

/// Rounds towards 0, as integers and casts do.
static Size divideSizes(const Size &a, const Size &positive) {
  return Size::max(a, 0).floorDiv(positive) -
         Size::max(0 - a, 0).floorDiv(positive);
}

static std::optional<Size> applyToSizes(ScalarOp op, ArrayRef<Size> operands,
                                        Type to) {
  using enum ScalarOp;
  const Size &a = operands.front();
  const Size &b = operands.back();
  if (isComparison(op))
    return compareSizes(op, a, b);
  if (op == Min || (op == And && isBool(to)))
    return Size::min(a, b);
  if (op == Max || (op == Or && isBool(to)))
    return Size::max(a, b);
  if (op == Relu || op == Abs)
    return Size::max(a, op == Relu ? 0 : 0 - a);
  if (op == Not && isBool(to))
    return 1 - a;
  if (op == Cast)
    return isBool(to) ? compareSizes(Ne, a, 0) : a;
  if (op == Floor || op == Ceil || op == Round)
    return a;
  if (op == Mul)
    return a * b;
  if (op == Select)
    return b + a * (operands[1] - b);
  if ((op != Div && op != Rem) || b.lowest() < 1)
    return std::nullopt;
  if (isFloat(to))
    return op == Div ? a.divideExactly(b) : std::nullopt;
  return op == Div ? divideSizes(a, b) : a - divideSizes(a, b) * b;
}

/// The operand that `op` is known to give as it is.
static const Fact *findChosen(ScalarOp op, ArrayRef<Fact> operands, Type from,
                              Type to) {
  using enum ScalarOp;
  const Fact &a = operands.front();
  const Fact &b = operands.back();
  if (op == Select && a.interval.isPoint())
    return &operands[a.interval.lowest == 1 ? 1 : 2];
  if (op == Cast && !isFloat(from) && !isFloat(to) &&
      (to.isSignlessInteger(64) || a.interval.isWithin(getExactIntegers(to))))
    return &a;
  return op == Select && operands[1].getFormula() == b.getFormula() ? &b
                                                                    : nullptr;
}

static MaybeFact findFormula(ScalarOp op, ArrayRef<Fact> operands, Type from,
                             Type to) {
  using enum ScalarOp;
  const Fact &a = operands.front();
  const Fact &b = operands.back();
  bool isExact = llvm::all_of(
      operands, [](const Fact &fact) { return fact.unknowns.empty(); });
  if (const Fact *chosen = findChosen(op, operands, from, to))
    return *chosen;
  if (a.quotient && (op == Floor || op == Ceil))
    return exactly(op == Floor ? a.quotient->first.floorDiv(a.quotient->second)
                               : a.quotient->first.ceilDiv(a.quotient->second));
  if (a.quotient && op == Cast && isInteger(to))
    return exactly(divideSizes(a.quotient->first, a.quotient->second));
  // Floats that are rounded do not cancel.
  if (isFloat(from) && !isExact)
    return std::nullopt;
  if (op == Add || op == Sub)
    return addMultiple(a, b, op == Add ? 1 : -1);
  if (op == Neg)
    return addMultiple(exactly(0), a, -1);
  if (isExact) {
    std::optional<Size> size = applyToSizes(
        op, llvm::map_to_vector<3>(operands, std::mem_fn(&Fact::size)), to);
    return size ? MaybeFact(exactly(*size)) : std::nullopt;
  }
  for (auto [factor, other] : {std::pair(&a, &b), std::pair(&b, &a)})
    if (op == Mul && factor->unknowns.empty() && factor->size.isFixed())
      return addMultiple(exactly(0), *other, factor->size.highest());
  return std::nullopt;
}

/// PyTorch scales sizes as floats, and then rounds them.
static std::optional<std::pair<Size, int64_t>>
findQuotient(ScalarOp op, ArrayRef<Fact> operands, Type real) {
  const Fact *size = &operands.front();
  const Fact *number = &operands.back();
  if (op == ScalarOp::Mul && !size->getExact())
    std::swap(size, number);
  if (op == ScalarOp::Cast && size->quotient &&
      Interval::of(size->quotient->first).isWithin(getExactIntegers(real)))
    return size->quotient;
  if ((op != ScalarOp::Mul && op != ScalarOp::Div) || !size->getExact() ||
      !number->interval.isPoint())
    return std::nullopt;
  bool divides = op == ScalarOp::Div;
  double whole = number->interval.lowest * (divides ? 1 : fractionScale);
  if (whole < 1 || whole != std::floor(whole) ||
      whole > getExactIntegers(real).highest)
    return std::nullopt;
  auto factor = static_cast<int64_t>(whole);
  std::pair quotient = divides ? std::pair(size->size, factor)
                               : std::pair(size->size * factor, fractionScale);
  if (!Interval::of(quotient.first).isWithin(getExactIntegers(real)))
    return std::nullopt;
  return quotient;
}

/// Formulas hold modulo 2^64, so only narrower types count.
bool SizeAnalysis::mayWrap(ScalarOp op, ArrayRef<Interval> operands,
                           Type to) const {
  using enum ScalarOp;
  if (!llvm::is_contained({Add, Sub, Neg, Mul}, op) ||
      to.isSignlessInteger(64) || (isGuesser && to.isSignlessInteger(32)))
    return false;
  Type wide = IntegerType::get(to.getContext(), 64);
  return !applyToIntervals(op, operands, wide, wide)
              .isWithin(getExactIntegers(to));
}

Fact SizeAnalysis::derive(ScalarOp op, ArrayRef<Fact> operands, Type from,
                          Type to) {
  auto intervals =
      llvm::map_to_vector<3>(operands, std::mem_fn(&Fact::interval));
  Interval interval = applyToIntervals(op, intervals, from, to);
  if (!isFloat(to) && interval.isPoint())
    return exactly(static_cast<int64_t>(interval.lowest));
  MaybeFact fact = findFormula(op, operands, from, to);
  if (fact && fact->size.isValid() && !fact->unknowns.empty()) {
    if (mayWrap(op, intervals, to))
      return makeUnknown(interval);
    fact->interval = interval;
    return *fact;
  }
  // The ends of an i64 stand for "all of the axis", and must get through.
  if (fact && fact->size.isValid() &&
      (to.isSignlessInteger(64) ||
       Interval::of(fact->size).isWithin(getExactIntegers(to))))
    return {fact->size, {}, interval.intersect(Interval::of(fact->size))};
  Fact unknown = makeUnknown(interval);
  if (isFloat(to))
    unknown.quotient = findQuotient(op, operands, to);
  return unknown;
}

Fact SizeAnalysis::apply(ScalarOp op, ArrayRef<Fact> operands, Type from,
                         Type to) {
  bool mayFail = (op == ScalarOp::Div || op == ScalarOp::Rem) && !isFloat(to) &&
                 Interval{0, 0}.isWithin(operands.back().interval);
  Fact fact = derive(op, operands, from, to);
  fact.isPure = !mayFail && llvm::all_of(operands, std::mem_fn(&Fact::isPure));
  return fact;
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

bool SizeAnalysis::isShort(Value tensor) {
  return isTensor(tensor.getType()) && !isVarying(tensor.getType()) &&
         countOf(tensor) <= maxShort;
}

Fact SizeAnalysis::makeUnknown(Interval interval) {
  return {0, {{unknownCount++, 1}}, interval};
}

SizeAnalysis::Facts SizeAnalysis::makeUnknowns(Value tensor,
                                               Interval interval) {
  Facts unknowns(isShort(tensor) ? countOf(tensor) : 1);
  for (Fact &fact : unknowns)
    fact = makeUnknown(interval);
  return unknowns;
}

SizeAnalysis::Facts SizeAnalysis::readConstant(const HostTensor &data) {
  Type element = data.getElementType();
  Facts elements;
  for (int64_t i = 0; i < data.size(); ++i) {
    double number = data.getFloat(i);
    if (element.isSignlessInteger(64))
      elements.push_back(exactly(data.getInt(i)));
    else if (number == std::floor(number) &&
             Interval{number, number}.isWithin(getExactIntegers(element)))
      elements.push_back(exactly(static_cast<int64_t>(number)));
    else
      elements.push_back(makeUnknown(isFloat(element) && !std::isnan(number)
                                         ? Interval{number, number}
                                         : Interval::of(element)));
  }
  return elements;
}

Interval SizeAnalysis::findInterval(Value tensor) const {
  const Facts &elements = facts.at(tensor);
  Interval all = elements.empty() ? Interval() : elements.front().interval;
  for (const Fact &fact : elements)
    all = all.unite(fact.interval);
  return all;
}

/// The position in `operand` that is broadcast to `position` in `shape`.
static int64_t findBroadcastSource(Value operand, ArrayRef<int64_t> shape,
                                   int64_t position) {
  int64_t source = 0;
  int64_t stride = 1;
  for (auto [own, size] :
       llvm::zip(llvm::reverse(shapeOf(operand)), llvm::reverse(shape))) {
    source += position % size % own * stride;
    position /= size;
    stride *= own;
  }
  return source;
}

/// Max or Min if `op` is how the importer writes one end of a Clip of floats.
static ScalarOp recognizeClip(ElementwiseOp op) {
  Operation *test = op->getOperand(0).getDefiningOp();
  if (isa<SelectOp>(op) && isa_and_nonnull<LeOp, GeOp>(test) &&
      test->getOperand(0) == op->getOperand(2) &&
      getConstant(test->getOperand(1)) && getConstant(op->getOperand(1)) &&
      test->getOperand(1).getDefiningOp<ConstantOp>().getValue() ==
          op->getOperand(1).getDefiningOp<ConstantOp>().getValue())
    return isa<LeOp>(test) ? ScalarOp::Max : ScalarOp::Min;
  return op.getScalarOp();
}

SizeAnalysis::Facts SizeAnalysis::followElementwise(ElementwiseOp op) {
  Value result = op->getResult(0);
  ScalarOp function = recognizeClip(op);
  ValueRange operands =
      op->getOperands().drop_front(function == op.getScalarOp() ? 0 : 1);
  Type from = elementOf(operands.back());
  if (!llvm::all_of(operands, isShort) || !isShort(result)) {
    auto intervals = llvm::map_to_vector<3>(
        operands, [&](Value operand) { return findInterval(operand); });
    return makeUnknowns(
        result, applyToIntervals(function, intervals, from, elementOf(result)));
  }
  Facts elements;
  for (int64_t i = 0; i < countOf(result); ++i) {
    auto arguments = llvm::map_to_vector<3>(operands, [&](Value operand) {
      return facts.at(
          operand)[findBroadcastSource(operand, shapeOf(result), i)];
    });
    elements.push_back(apply(function, arguments, from, elementOf(result)));
  }
  return elements;
}

/// The operands whose elements an op moves.
static ValueRange getMoved(Operation *op) {
  return isa<GatherOp>(op) ? op->getOperands().take_front() : op->getOperands();
}

/// Runs the op on the numbers of the elements, to see where they go.
SizeAnalysis::Facts SizeAnalysis::followMovement(Operation *op) {
  Value result = op->getResult(0);
  ValueRange moved = getMoved(op);
  Interval interval = findInterval(moved.front());
  for (Value operand : moved)
    interval = interval.unite(findInterval(operand));
  if (!llvm::all_of(moved, isShort) || !isShort(result))
    return makeUnknowns(result, interval);
  if (isa<ReshapeOp>(op))
    return facts.at(moved.front());

  Facts sources;
  SmallVector<HostTensor> numbers;
  for (Value operand : moved) {
    auto first = std::ssize(sources);
    sources.append(facts.at(operand));
    numbers.push_back(HostTensor::ofInts(
        typeOf(operand),
        llvm::to_vector(llvm::seq(first, std::ssize(sources)))));
  }
  if (auto gather = dyn_cast<GatherOp>(op))
    if (std::optional<HostTensor> known =
            evaluator.evaluate(gather.getIndices()))
      numbers.push_back(*known);
  std::optional<HostTensor> placed;
  if (numbers.size() == op->getNumOperands() &&
      static_cast<double>(sources.size()) <=
          getExactIntegers(elementOf(result)).highest + 1)
    placed = evaluateOp(op, numbers);
  if (!placed)
    return makeUnknowns(result, interval);
  Facts elements;
  for (int64_t i = 0; i < placed->size(); ++i)
    elements.push_back(sources[static_cast<size_t>(placed->getFloat(i))]);
  return elements;
}

SizeAnalysis::Facts SizeAnalysis::followReduction(ReduceOp op) {
  Value x = op->getOperand(0);
  Value result = op->getResult(0);
  Type element = elementOf(x);
  ScalarOp combiner = op.getCombiner();
  if (isShort(x) && countOf(x) > 0 && countOf(result) == 1) {
    Fact total = facts.at(x).front();
    for (const Fact &next : llvm::drop_begin(facts.at(x)))
      total = apply(combiner, {total, next}, element, element);
    // The order of a sum of floats is open.
    if (!isFloat(element) || classOf(combiner) == ScalarClass::Extreme)
      return {total};
  }
  Size count = 1;
  for (int64_t axis : op.getReducedAxes())
    count = count * sizesOf(x)[axis];
  Interval each = findInterval(x);
  Interval all = Interval::of(element);
  if (combiner == ScalarOp::Add) {
    // Rounding takes no partial sum past whole numbers that are exact.
    Interval whole{std::floor(each.lowest), std::ceil(each.highest)};
    Interval sum = applyToIntervals(ScalarOp::Mul, {whole, Interval::of(count)},
                                    element, element);
    return makeUnknowns(result,
                        sum.isWithin(getExactIntegers(element)) ? sum : all);
  }
  if (combiner == ScalarOp::Mul)
    return makeUnknowns(result, all);
  double neutral = combiner == ScalarOp::Max ? all.lowest : all.highest;
  return makeUnknowns(
      result, count.lowest() > 0 ? each : each.unite({neutral, neutral}));
}

static bool isMovement(Operation *op) {
  return isa<BroadcastOp, ConcatOp, GatherOp, PadOp, ReshapeOp, SliceOp,
             TransposeOp>(op);
}

/// The operands whose facts give those of `value`. The search ends at a
/// network's activations, and at its masks.
static ValueRange findFollowed(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || (!SizeAnalysis::isShort(value) && !isInteger(elementOf(value)) &&
              !isa<CastOp>(op)))
    return {};
  if (isMovement(op))
    return getMoved(op);
  if (isa<ElementwiseOp, ReduceOp>(op) && !isa<ReduceMeanOp>(op))
    return op->getOperands();
  return {};
}

SizeAnalysis::Facts SizeAnalysis::follow(Operation *op) {
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    return followElementwise(elementwise);
  if (auto reduction = dyn_cast<ReduceOp>(op))
    return followReduction(reduction);
  return followMovement(op);
}

Fact SizeAnalysis::find(Value tensor, int64_t position) {
  SmallVector<Value> pending = {tensor};
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    if (facts.contains(value))
      continue;
    std::optional<HostTensor> known =
        isShort(value) ? evaluator.evaluate(value) : std::nullopt;
    ValueRange operands = known ? ValueRange() : findFollowed(value);
    if (!llvm::all_of(operands, [&](Value x) { return facts.contains(x); })) {
      pending.push_back(value);
      llvm::append_range(pending, operands);
      continue;
    }
    Facts found;
    if (known)
      found = readConstant(*known);
    else if (!operands.empty())
      found = follow(value.getDefiningOp());
    else if (auto size = value.getDefiningOp<SizeOp>())
      found = {exactly(size.getSize())};
    else if (auto iota = value.getDefiningOp<IotaOp>())
      found = makeUnknowns(
          value, {0, static_cast<double>(shapeOf(
                         value)[resolveAxis(iota.getAxis(), rankOf(value))])});
    else
      found = makeUnknowns(value, Interval::of(elementOf(value)));
    if (known || value.getDefiningOp<SizeOp>())
      for (Fact &fact : found)
        fact.isPure = true;
    facts[value] = std::move(found);
  }
  return facts.at(tensor)[position];
}

Fact SizeAnalysis::guess(Value tensor, int64_t position) {
  if (!guesser) {
    guesser = std::make_unique<SizeAnalysis>(evaluator);
    guesser->isGuesser = true;
  }
  return guesser->find(tensor, position);
}

} // namespace gcomp::onnx
