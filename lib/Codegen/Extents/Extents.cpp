//===- Extents.cpp - The part of a tensor that matters at run time --------===//

#include "Extents/Extents.h"

#include <numeric>

using namespace mlir;
using namespace gcomp::exec;
using namespace gcomp::graph;
using llvm::divideCeilSigned;

namespace gcomp {

/// Each term takes a pointer and some code in every kernel that it limits.
constexpr size_t maxTerms = 4;

//===----------------------------------------------------------------------===//
// Counts
//===----------------------------------------------------------------------===//

Count Count::operator+(int64_t number) const {
  Count sum = *this;
  for (Term &term : sum.terms)
    term.offset += number;
  return sum;
}

Count Count::operator*(int64_t factor) const {
  Count scaled = *this;
  for (Term &term : scaled.terms) {
    term.scale *= factor;
    term.offset *= factor;
  }
  return scaled;
}

Count Count::over(int64_t divisor) const {
  Count quotient = *this;
  for (Term &term : quotient.terms) {
    auto divideParts = [&](int64_t by) {
      term.scale = divideCeilSigned(term.scale, by);
      term.offset = divideCeilSigned(term.offset, by);
    };
    int64_t common = std::gcd(term.scale, divisor);
    int64_t rest = divisor / common;
    divideParts(common);
    if (term.scale > 1 || term.divisor > maxElements / rest) {
      divideParts(rest);
      continue;
    }
    int64_t shift = term.offset + rest - 1;
    term.offset = llvm::divideFloorSigned(shift, rest);
    term.add += llvm::mod(shift, rest) * term.divisor;
    term.divisor *= rest;
  }
  return quotient;
}

static bool isAtMost(const Count::Term &a, const Count::Term &b) {
  return a.size == b.size && a.divisor == b.divisor && a.add <= b.add &&
         a.scale <= b.scale && a.offset <= b.offset;
}

bool Count::isAtMost(const Count &other) const {
  return llvm::all_of(terms, [&](const Term &own) {
    return llvm::any_of(other.terms, [&](const Term &bound) {
      return gcomp::isAtMost(own, bound);
    });
  });
}

static Count larger(Count a, const Count &b) {
  for (const Count::Term &term : b.terms) {
    if (Count{{term}}.isAtMost(a))
      continue;
    llvm::erase_if(a.terms,
                   [&](const Count::Term &own) { return isAtMost(own, term); });
    a.terms.push_back(term);
  }
  return a;
}

//===----------------------------------------------------------------------===//
// Sets of positions
//===----------------------------------------------------------------------===//

const Count *Extents::find(int64_t period) const {
  const Extent *found = llvm::find_if(
      extents, [&](const Extent &own) { return own.period == period; });
  return found == extents.end() ? nullptr : &found->count;
}

bool Extents::isWithin(const Extents &other) const {
  return llvm::all_of(other.extents, [&](const Extent &extent) {
    const Count *own = find(extent.period);
    return own && own->isAtMost(extent.count);
  });
}

void Extents::narrow(const Extent &extent) {
  // What is left out here limits little, and might overflow further on.
  int64_t period = extent.period;
  if (period < 2 || llvm::any_of(
                        extent.count.terms,
                        [&](const auto &term) {
                          return term.scale > 2 * period ||
                                 term.offset >= period ||
                                 term.offset < -maxElements;
                        }))
    return;
  Extent *place = llvm::partition_point(
      extents, [&](const Extent &own) { return own.period > period; });
  if (place == extents.end() || place->period != period)
    extents.insert(place, extent);
  else if (!place->count.isAtMost(extent.count))
    *place = extent;
}

void Extents::narrow(const Extents &other) {
  for (const Extent &extent : other.extents)
    narrow(extent);
}

void Extents::widen(const Extents &other) {
  llvm::erase_if(extents,
                 [&](const Extent &own) { return !other.find(own.period); });
  for (Extent &own : extents)
    own.count = larger(own.count, *other.find(own.period));
  llvm::erase_if(extents, [](const Extent &own) {
    return own.count.terms.size() > maxTerms;
  });
}

void Extents::keepSizes(function_ref<bool(Value)> isKnown) {
  llvm::erase_if(extents, [&](const Extent &extent) {
    return !llvm::all_of(extent.count.terms, [&](const Count::Term &term) {
      return isKnown(term.size);
    });
  });
}

void Extents::replaceSize(Value size, Value equal) {
  for (Extent &extent : extents)
    for (Count::Term &term : extent.count.terms)
      if (term.size == size)
        term.size = equal;
}

SmallVector<Extents, 4> Extents::perAxis(ArrayRef<int64_t> shape) const {
  SmallVector<Extents, 4> axes(shape.size());
  for (auto [axis, size, unit] : llvm::zip(axes, shape, rowMajorStrides(shape)))
    for (const auto &[period, count] : extents)
      if (unit > 0 && period % unit == 0 && size % (period / unit) == 0)
        axis.narrow(Extent{period / unit, count.over(unit)});
  return axes;
}

Extents Extents::ofAxes(ArrayRef<int64_t> shape, ArrayRef<Extents> axes) {
  Extents all;
  for (auto [axis, unit] : llvm::zip(axes, rowMajorStrides(shape)))
    for (const auto &[period, count] : axis.extents)
      all.narrow(Extent{period * unit, count * unit});
  return all;
}

Extents Extents::inParts(int64_t size, int64_t length) const {
  const Count *count = find(size);
  return count ? Extents(divideCeilSigned(size, length), count->over(length))
               : Extents();
}

SmallVector<Extents::Digit> Extents::digits(int64_t size) const {
  SmallVector<Digit> digits = {{size, std::nullopt}};
  for (const auto &[period, count] : extents) {
    Digit &outer = digits.back();
    if (outer.size % period != 0)
      continue;
    outer.size /= period;
    if (outer.count)
      outer.count = outer.count->over(period);
    digits.push_back({period, count});
  }
  if (digits.size() > 1 && digits.front().size == 1)
    digits.erase(digits.begin());
  return digits;
}

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

/// The highest position that a view reads, modulo `period`, unless its axes
/// carry from one period into the next.
static std::optional<int64_t> reachWithin(int64_t period,
                                          ArrayRef<int64_t> sizes,
                                          ArrayRef<int64_t> strides,
                                          int64_t offset) {
  int64_t low = offset % period;
  int64_t high = low;
  for (auto [size, stride] : llvm::zip(sizes, strides))
    if (stride % period != 0)
      (stride < 0 ? low : high) += (size - 1) * stride;
  return low >= 0 && high < period ? std::optional(high) : std::nullopt;
}

Extents Extents::readThrough(const StridedMap &map,
                             ArrayRef<int64_t> shape) const {
  int64_t total = product(shape);
  if (isWhole() || map.isIdentity(total))
    return *this;
  Shape sizes;
  Shape strides;
  SmallVector<std::optional<Count>> counts;
  for (auto [axis, size, stride] :
       llvm::zip(perAxis(map.getSizes()), map.getSizes(), map.getStrides())) {
    int64_t unit = size;
    for (Digit &digit : axis.digits(size)) {
      unit /= digit.size;
      sizes.push_back(digit.size);
      strides.push_back(unit * stride);
      counts.push_back(std::move(digit.count));
    }
  }
  Shape periods = rowMajorStrides(shape);
  periods.append(strides);
  periods.push_back(total);
  llvm::sort(periods);

  // Each digit limits the shortest period within which it moves.
  Extents read;
  for (auto [size, stride, count] :
       llvm::reverse(llvm::zip(sizes, strides, counts))) {
    if (!count || stride <= 0)
      continue;
    for (int64_t period : periods) {
      if (period <= stride || total % period != 0)
        continue;
      if (auto high = reachWithin(period, sizes, strides, map.getOffset())) {
        read.narrow(
            Extent{period, *count * stride + (*high + 1 - size * stride)});
        break;
      }
    }
  }
  return read;
}

Extents Extents::seenThrough(const StridedMap &map) const {
  Extents seen;
  Shape units = rowMajorStrides(map.getSizes());
  for (const auto &[period, count] : extents) {
    // An axis that goes through whole periods counts as its part within one.
    Shape sizes(map.getSizes());
    ArrayRef<int64_t> strides = map.getStrides();
    std::optional<size_t> widest;
    bool rises = true;
    for (auto [axis, size, stride] : llvm::enumerate(sizes, strides)) {
      if (stride % period == 0)
        continue;
      rises &= stride > 0;
      if (stride > 0 && period % stride == 0 && size % (period / stride) == 0)
        size = period / stride;
      if (!widest || stride > strides[*widest])
        widest = axis;
    }
    if (!widest || !rises ||
        !reachWithin(period, sizes, strides, map.getOffset()))
      continue;
    Count steps = (count + -(map.getOffset() % period)).over(strides[*widest]);
    seen.narrow(
        Extent{sizes[*widest] * units[*widest], steps * units[*widest]});
  }
  return seen;
}

} // namespace gcomp
