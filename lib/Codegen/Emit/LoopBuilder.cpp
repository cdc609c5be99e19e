//===- LoopBuilder.cpp - Loops and accesses by index ----------------------===//

#include "Emit/LoopBuilder.h"

#include <numeric>

using namespace mlir;
using llvm::divideCeilSigned;
using llvm::divideFloorSigned;

namespace gcomp {

/// The totals of this many blocks are added up in order, as one larger block.
constexpr int64_t blocksPerBlock = 32;

Index LoopBuilder::variable(Value value, int64_t extent) {
  Index index;
  if (extent > 1)
    index.terms.push_back({nextId++, value, extent, 1});
  return index;
}

Value LoopBuilder::valueOf(const Index &index) {
  Value sum;
  auto accumulate = [&](Value part) { sum = sum ? add(sum, part) : part; };
  auto count = [&](int64_t value) { return fromBits(counterType(), value); };
  for (const Index::Term &term : index.terms) {
    Value value = term.value;
    if (!value) {
      value = splat(count(0), term.extent);
      for (int64_t lane = 1; lane < term.extent; ++lane)
        value = insert(count(lane), value, lane);
    }
    value = convert(value, counterType());
    accumulate(term.factor == 1 ? value : mul(value, count(term.factor)));
  }
  if (index.offset != 0 || !sum)
    accumulate(count(index.offset));
  return convert(sum, intType(64));
}

Value LoopBuilder::clamp(Value value, Operand most) {
  return select(lt(value, 0), 0, select(lt(value, most), value, most));
}

Value LoopBuilder::divideUp(Value count, Operand divisor) {
  return div(sub(add(count, divisor), 1), divisor, true);
}

LoopBuilder::Division LoopBuilder::emitDivision(const Index &index,
                                                int64_t divisor) {
  auto &[witness, division] = divisions[{index.key(), divisor}];
  if (!witness || !isAvailable(witness)) {
    Value value = convert(valueOf(index), counterType());
    Value by = fromBits(counterType(), divisor);
    witness = div(value, by, true);
    auto widen = [&](Value x) { return convert(x, intType(64)); };
    division = {variable(widen(witness), index.highest() / divisor + 1),
                variable(widen(sub(value, mul(witness, by))), divisor)};
  }
  return division;
}

/// `index` as `unit * quotient + remainder`, with every multiple of `unit` in
/// the quotient. The remainder is never negative, but may reach `unit`.
static LoopBuilder::Division separate(const Index &index, int64_t unit) {
  LoopBuilder::Division parts = {0, index.offset};
  for (Index::Term term : index.terms) {
    bool whole = term.factor % unit == 0;
    term.factor /= whole ? unit : 1;
    (whole ? parts.quotient : parts.remainder).terms.push_back(term);
  }
  parts.quotient.offset = divideFloorSigned(parts.remainder.lowest(), unit);
  parts.remainder.offset -= parts.quotient.offset * unit;
  return parts;
}

std::optional<LoopBuilder::Division> LoopBuilder::tryDivide(const Index &index,
                                                            int64_t divisor) {
  Division whole = separate(index, divisor);
  if (whole.remainder.highest() < divisor)
    return whole;
  // Look for the largest unit that the small terms stay below. Only the number
  // of units is then divided at run time.
  SmallVector<int64_t> factors;
  for (const Index::Term &term : whole.remainder.terms)
    factors.push_back(std::abs(term.factor));
  llvm::sort(factors);
  int64_t unit = divisor;
  Division units;
  do {
    unit = std::gcd(unit, factors.pop_back_val());
    units = separate(whole.remainder, unit);
  } while (units.remainder.highest() >= unit);
  if (units.quotient.hasLanes())
    return std::nullopt;
  Division rest = emitDivision(units.quotient, divisor / unit);
  return Division{whole.quotient + rest.quotient,
                  rest.remainder * unit + units.remainder};
}

LoopBuilder::Division LoopBuilder::divide(const Index &index, int64_t divisor) {
  std::optional<Division> division = tryDivide(index, divisor);
  if (!division)
    llvm_unreachable("only lanes can keep an index from dividing");
  return *division;
}

SmallVector<Index> LoopBuilder::split(Index index, ArrayRef<int64_t> sizes) {
  SmallVector<Index> coordinates(sizes.size());
  for (size_t axis = sizes.size() - 1; axis > 0; --axis) {
    Division division = divide(index, sizes[axis]);
    coordinates[axis] = division.remainder;
    index = division.quotient;
  }
  coordinates.front() = index;
  return coordinates;
}

std::optional<Index> LoopBuilder::tryApply(const exec::StridedMap &map,
                                           Index index) {
  Index position = map.getOffset();
  for (size_t axis = map.getSizes().size(); axis > 1; --axis) {
    std::optional<Division> division =
        tryDivide(index, map.getSizes()[axis - 1]);
    if (!division)
      return std::nullopt;
    position = position + division->remainder * map.getStrides()[axis - 1];
    index = division->quotient;
  }
  return map.getSizes().empty() ? position
                                : position + index * map.getStrides().front();
}

std::optional<Index> LoopBuilder::tryWrap(const Index &index, int64_t ring) {
  if (ring == 0)
    return index;
  std::optional<Division> division = tryDivide(index, ring);
  return division ? std::optional(division->remainder) : std::nullopt;
}

Value LoopBuilder::address(Value base, Type type, const Index &index) {
  // A step for each term lets outer loops keep their part, and the constant
  // fold into the access.
  for (const Index::Term &term : index.terms)
    if (term.value)
      base = advance(base, type,
                     term.factor == 1 ? term.value
                                      : mul(term.value, i64(term.factor)));
  return index.offset ? advance(base, type, i64(index.offset)) : base;
}

Value LoopBuilder::loadAt(Value base, Type type, const Index &index) {
  Value first = address(base, type, index);
  if (!index.hasLanes() || index.laneStride() == 1)
    return load(first, type, index.lanes());
  if (int64_t lanes = index.lanes(); index.laneStride() == 2) {
    // Two loads that overlap by one element, so as to end with the last lane.
    SmallVector<int64_t> picked;
    for (int64_t lane = 0; lane < lanes; ++lane)
      picked.push_back(2 * lane + (2 * lane >= lanes));
    Value low = load(first, type, lanes);
    return shuffle(low, load(advance(first, type, i64(lanes - 1)), type, lanes),
                   picked);
  }
  Value vector = splat(number(type, 0), index.lanes());
  for (int64_t lane = 0; lane < index.lanes(); ++lane)
    vector =
        insert(load(advance(first, type, i64(lane * index.laneStride())), type),
               vector, lane);
  return vector;
}

void LoopBuilder::storeAt(Value value, Value base, const Index &index) {
  Type type = scalarTypeOf(value);
  Value first = address(base, type, index);
  value = splat(value, index.lanes());
  if (!index.hasLanes() || index.laneStride() == 1)
    return store(value, first);
  for (int64_t lane = 0; lane < index.lanes(); ++lane)
    store(takeLanes(value, lane, 1),
          advance(first, type, i64(lane * index.laneStride())));
}

Values LoopBuilder::foldRange(Value begin, Value end, int64_t extent,
                              const Values &carried,
                              function_ref<Values(Index, Values)> body) {
  if (extent == 0)
    return carried;
  return loop(begin, end, carried, [&](Value i, Values values) {
    return body(variable(i, extent), std::move(values));
  });
}

Values LoopBuilder::fold(int64_t extent, const Values &carried,
                         function_ref<Values(Index, Values)> body) {
  if (extent < 2)
    return extent == 1 ? body(0, carried) : carried;
  return foldRange(i64(0), i64(extent), extent, carried, body);
}

void LoopBuilder::forEach(int64_t extent, function_ref<void(Index)> body) {
  fold(extent, {}, [&](Index i, Values none) {
    body(std::move(i));
    return none;
  });
}

void LoopBuilder::forEachIn(Value begin, Value end, int64_t extent,
                            function_ref<void(Index)> body) {
  loop(begin, end, {}, [&](Value i, Values none) {
    body(variable(i, extent));
    return none;
  });
}

Values LoopBuilder::foldInBlocks(int64_t extent, int64_t restart,
                                 const Values &sums,
                                 function_ref<Values(Index, Values)> body,
                                 Value live) {
  if (restart == 0 || extent <= restart)
    return live ? foldRange(i64(0), live, extent, sums, body)
                : fold(extent, sums, body);
  int64_t blocks = divideCeilSigned(extent, restart);
  int64_t size = divideCeilSigned(extent, blocks);
  Values zeros;
  for (Value sum : sums)
    zeros.push_back(splat(number(scalarTypeOf(sum), 0), lanesOf(sum)));

  auto sumOfBlock = [&](const Index &first) {
    if (extent % size == 0 && !live)
      return fold(size, zeros, [&](const Index &i, Values part) {
        return body(first + i, std::move(part));
      });
    Value end = valueOf(first + size);
    Operand last = live ? Operand(live) : Operand(extent);
    return foldRange(valueOf(first), select(lt(end, last), end, last), extent,
                     zeros, body);
  };
  return foldInBlocks(
      blocks, blocksPerBlock, sums,
      [&](const Index &block, Values totals) {
        Values parts = sumOfBlock(block * size);
        for (auto [total, part] : llvm::zip(totals, parts))
          total = add(total, part);
        return totals;
      },
      live ? divideUp(live, size) : Value());
}

Values LoopBuilder::foldTerms(int64_t extent, int64_t lanes,
                              exec::TermsAttr order, const Values &sums,
                              function_ref<Values(Index, Values)> body,
                              Value live) {
  int64_t run = order.getRun();
  int64_t chains = order.getChains();
  size_t share = sums.size() / chains;
  auto deal = [&](const Index &start, int64_t size, Values values) {
    for (int64_t i = 0; i * lanes < size; ++i) {
      auto chain =
          MutableArrayRef<Value>(values).slice(i % chains * share, share);
      Index at =
          start + i * lanes + Index::ramp(std::min(lanes, size - i * lanes));
      llvm::copy(body(at, Values(chain)), chain.begin());
    }
    return values;
  };
  int64_t round = lanes * chains * order.getTurns();
  int64_t rounds = order.getUnrolled() ? 0 : run / round;
  int64_t restart = divideCeilSigned(order.getRestart(), order.getTurns());
  int64_t runsPerRestart =
      restart ? std::max<int64_t>(restart / divideCeilSigned(run, round), 1)
              : 0;
  auto foldRounds = [&](const Index &first, int64_t count, const Values &values,
                        Value end) {
    return foldInBlocks(
        count, restart, values,
        [&](const Index &i, Values inner) {
          return deal(first + i * round, round, std::move(inner));
        },
        end);
  };
  auto foldRuns = [&](Value end) {
    return foldInBlocks(
        extent / run, runsPerRestart, sums,
        [&](const Index &part, const Values &values) {
          Index first = part * run;
          return deal(first + rounds * round, run - rounds * round,
                      foldRounds(first, rounds, values, {}));
        },
        end);
  };
  if (!live || (run < extent && lanes > 1))
    return foldRuns(live ? divideUp(live, run) : Value());

  // Whole runs or rounds come first, and the first chain takes what is left.
  int64_t unit = run < extent ? run : round;
  Value units = unit == lanes ? clamp(divideUp(live, unit), extent / unit)
                              : div(live, unit, true);
  Values values = run < extent ? foldRuns(units)
                               : foldRounds(0, extent / unit, sums, units);
  llvm::copy(foldLiveVectors(extent, lanes,
                             unit == lanes ? Value() : mul(units, unit / lanes),
                             live, Values(ArrayRef(values).take_front(share)),
                             body),
             values.begin());
  return values;
}

Values LoopBuilder::foldLiveVectors(int64_t extent, int64_t lanes, Value first,
                                    Value live, Values carried,
                                    function_ref<Values(Index, Values)> body) {
  int64_t whole = extent / lanes;
  if (first)
    carried = foldRange(first, clamp(divideUp(live, lanes), whole), whole,
                        carried, [&](const Index &i, Values values) {
                          return body(i * lanes + Index::ramp(lanes),
                                      std::move(values));
                        });
  if (extent % lanes == 0)
    return carried;
  return branch(
      gt(live, whole * lanes),
      [&] {
        return body(Index::ramp(extent % lanes) + whole * lanes, carried);
      },
      [&] { return carried; });
}

Values LoopBuilder::foldVectors(int64_t extent, int64_t lanes,
                                const Values &carried,
                                function_ref<Values(Index, Values)> body,
                                Value live) {
  if (live)
    return foldLiveVectors(extent, lanes, i64(0), live, carried, body);
  Values whole =
      fold(extent / lanes, carried, [&](const Index &i, Values values) {
        return body(i * lanes + Index::ramp(lanes), std::move(values));
      });
  int64_t rest = extent % lanes;
  return rest ? body(Index::ramp(rest) + (extent - rest), whole) : whole;
}

void LoopBuilder::forEachVector(int64_t extent, int64_t lanes,
                                function_ref<void(Index)> body, Value live) {
  auto step = [&](Index i, Values none) {
    body(std::move(i));
    return none;
  };
  foldVectors(extent, lanes, {}, step, live);
}

void LoopBuilder::withPart(const Index &which, int64_t total, int64_t size,
                           function_ref<void(Index, int64_t)> body) {
  int64_t whole = total / size;
  if (which.highest() < whole)
    return body(which * size, size);
  Value number = valueOf(which);
  auto last = [&] {
    if (total % size == 0)
      return;
    auto run = [&] { body(whole * size, total % size); };
    if (which.highest() == whole)
      return run();
    when(eq(number, i64(whole)), run);
  };
  if (whole == 0)
    return last();
  when(
      below(number, i64(whole)),
      [&] { body(variable(number, whole) * size, size); }, last);
}

} // namespace gcomp
