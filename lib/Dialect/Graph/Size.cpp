//===- Size.cpp - Arithmetic on sizes that may vary -----------------------===//

#include "gcomp/Dialect/Graph/Size.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <map>
#include <numeric>

using namespace llvm;

namespace gcomp::graph {
namespace {

using Kind = Size::Kind;

/// A name, or a quotient, minimum or maximum that does not simplify.
struct Atom {
  Kind kind;
  std::string name;
  Size left, right;
  int64_t lowest, highest;
  /// With ranges. It identifies the atom, and orders it.
  std::string text = {};
};

/// In order of their texts. The constant term has none.
using Factors = std::vector<std::shared_ptr<const Atom>>;

/// By degree, the highest first, as long division needs.
struct TermOrder {
  bool operator()(const Factors &a, const Factors &b) const {
    if (a.size() != b.size())
      return a.size() > b.size();
    return std::ranges::lexicographical_compare(a, b, {}, &Atom::text,
                                                &Atom::text);
  }
};

/// The coefficient of each product of atoms.
using Terms = std::map<Factors, int64_t, TermOrder>;

} // namespace

/// The sizes in real models have a few dozen terms and factors at most. Without
/// a limit, a few ops could make an expression of exponential length.
constexpr int64_t maxLength = 256;
/// The most terms and factors that are evaluated to find one exact range.
constexpr int64_t maxRangeWork = 1 << 16;

struct Size::Sum {
  /// Empty for an invalid size.
  Terms terms;
  SmallVector<const Atom *, 2> names;
  int64_t lowest = INT64_MIN, highest = INT64_MAX;
  /// Its terms and factors, with those inside its atoms.
  int64_t length = 0;
  std::string text = "?";

  static Size invalid();
  static Size make(Terms terms);
  static Size make(Atom atom);
  static Terms termsOf(const Size &size);
  /// Null unless `size` is one atom.
  static const Atom *atomOf(const Size &size);
  static int64_t evaluate(const Size &size, ArrayRef<const Atom *> names,
                          ArrayRef<int64_t> values);
  static std::string format(const Size &size, bool ranges);

  bool findIntervals();
  bool findNames();
  void narrowRange(const Size &self);
};

using Sum = Size::Sum;

Size Sum::invalid() {
  Size size;
  size.sum = std::make_shared<Sum>();
  return size;
}

Terms Sum::termsOf(const Size &size) {
  if (size.sum)
    return size.sum->terms;
  return size.value ? Terms{{{}, size.value}} : Terms{};
}

const Atom *Sum::atomOf(const Size &size) {
  if (!size.sum || size.sum->terms.size() != 1)
    return nullptr;
  const auto &[factors, coefficient] = *size.sum->terms.begin();
  return coefficient == 1 && factors.size() == 1 ? factors[0].get() : nullptr;
}

//===----------------------------------------------------------------------===//
// Text
//===----------------------------------------------------------------------===//

static std::string formatAtom(const Atom &atom, bool ranges) {
  if (atom.kind == Kind::Name)
    return spellName(atom.name) +
           (ranges ? "{" + std::to_string(atom.lowest) + ".." +
                         std::to_string(atom.highest) + "}"
                   : "");
  auto format = [&](const Size &size) {
    std::string text = ranges ? size.spell() : size.str();
    bool isBare =
        atom.kind != Kind::Div || size.isFixed() || !size.getName().empty();
    return isBare ? text : "(" + text + ")";
  };
  if (atom.kind == Kind::Div)
    return format(atom.left) + "/" + format(atom.right);
  return (atom.kind == Kind::Min ? "min(" : "max(") + format(atom.left) + "," +
         format(atom.right) + ")";
}

std::string Sum::format(const Size &size, bool ranges) {
  if (!size.sum)
    return std::to_string(size.value);
  std::string text;
  for (const auto &[factors, coefficient] : size.sum->terms) {
    text += coefficient < 0 ? "-" : text.empty() ? "" : "+";
    bool isScaled = factors.empty() || AbsoluteValue(coefficient) != 1;
    if (isScaled)
      text += std::to_string(AbsoluteValue(coefficient));
    for (auto [i, atom] : enumerate(factors)) {
      std::string factor = ranges ? atom->text : formatAtom(*atom, false);
      if (atom->kind == Kind::Div && (coefficient != 1 || factors.size() > 1))
        factor = "(" + factor + ")";
      text += (isScaled || i > 0 ? "*" : "") + factor;
    }
  }
  return text.empty() ? "?" : text;
}

std::string Size::str() const { return Sum::format(*this, false); }
std::string Size::spell() const { return sum ? sum->text : str(); }

//===----------------------------------------------------------------------===//
// Ranges
//===----------------------------------------------------------------------===//

/// Takes the range of each factor on its own. False on overflow.
bool Sum::findIntervals() {
  lowest = highest = 0;
  for (const auto &[factors, coefficient] : terms) {
    int64_t low = coefficient;
    int64_t high = coefficient;
    for (const auto &atom : factors) {
      std::array<int64_t, 4> corners{};
      if (MulOverflow(low, atom->lowest, corners[0]) ||
          MulOverflow(low, atom->highest, corners[1]) ||
          MulOverflow(high, atom->lowest, corners[2]) ||
          MulOverflow(high, atom->highest, corners[3]))
        return false;
      low = std::ranges::min(corners);
      high = std::ranges::max(corners);
    }
    if (AddOverflow(lowest, low, lowest) || AddOverflow(highest, high, highest))
      return false;
  }
  // No divisor can then make a quotient overflow.
  return lowest > INT64_MIN;
}

/// Sets `names` and `length`, and tells whether a name appears twice.
bool Sum::findNames() {
  bool repeats = false;
  auto add = [&](const Atom *name) {
    if (any_of(names, [&](const Atom *a) { return a->text == name->text; }))
      repeats = true;
    else
      names.push_back(name);
  };
  for (const Factors &factors : make_first_range(terms)) {
    length += 1 + std::ssize(factors);
    for (const auto &atom : factors) {
      if (atom->kind == Kind::Name)
        add(atom.get());
      for (const Size *operand : {&atom->left, &atom->right}) {
        if (!operand->sum)
          continue;
        length += operand->sum->length;
        for_each(operand->sum->names, add);
      }
    }
  }
  return repeats;
}

int64_t Sum::evaluate(const Size &size, ArrayRef<const Atom *> names,
                      ArrayRef<int64_t> values) {
  auto evaluateAtom = [&](const Atom &atom) {
    for (auto [name, value] : zip(names, values))
      if (atom.kind == Kind::Name && name->text == atom.text)
        return value;
    int64_t a = evaluate(atom.left, names, values);
    int64_t b = evaluate(atom.right, names, values);
    if (atom.kind == Kind::Div)
      return divideFloorSigned(a, b);
    return atom.kind == Kind::Min ? std::min(a, b) : std::max(a, b);
  };
  if (!size.sum)
    return size.value;
  int64_t total = 0;
  for (const auto &[factors, coefficient] : size.sum->terms) {
    int64_t term = coefficient;
    for (const auto &atom : factors)
      term *= evaluateAtom(*atom);
    total += term;
  }
  return total;
}

/// Intervals make the padding `2 * (h / 2) - h + 1` nearly as large as `h`,
/// and each layer would then double the bounds. This tries every value.
void Sum::narrowRange(const Size &self) {
  uint64_t work = length;
  SmallVector<int64_t, 2> values;
  for (const Atom *name : names) {
    work = SaturatingMultiply<uint64_t>(work, name->highest - name->lowest + 1);
    values.push_back(name->lowest);
  }
  if (work > maxRangeWork)
    return;
  std::swap(lowest, highest);
  for (size_t digit = 0; digit < names.size();) {
    int64_t value = evaluate(self, names, values);
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
    for (digit = 0;
         digit < names.size() && ++values[digit] > names[digit]->highest;
         ++digit)
      values[digit] = names[digit]->lowest;
  }
}

Size Sum::make(Terms terms) {
  std::erase_if(terms, [](const auto &term) { return term.second == 0; });
  if (terms.empty() || terms.begin()->first.empty())
    return terms.empty() ? 0 : terms.begin()->second;
  auto sum = std::make_shared<Sum>();
  sum->terms = std::move(terms);
  bool repeats = sum->findNames();
  if (sum->length > maxLength || !sum->findIntervals())
    return invalid();
  Size size;
  size.sum = sum;
  if (repeats)
    sum->narrowRange(size);
  if (sum->lowest == sum->highest && size.getName().empty())
    return sum->lowest;
  sum->text = format(size, true);
  return size;
}

Size Sum::make(Atom atom) {
  atom.text = formatAtom(atom, true);
  return make({{{std::make_shared<Atom>(std::move(atom))}, 1}});
}

Size Size::named(StringRef name, int64_t lowest, int64_t highest) {
  assert(!name.empty() && 0 <= lowest && lowest <= highest &&
         highest < INT64_MAX && "a name needs a range");
  return Sum::make(Atom{Kind::Name, name.str(), {}, {}, lowest, highest});
}

int64_t Size::lowest() const { return sum ? sum->lowest : value; }
int64_t Size::highest() const { return sum ? sum->highest : value; }

bool Size::operator==(const Size &other) const {
  if (!sum || !other.sum)
    return !sum && !other.sum && value == other.value;
  return sum->text == other.sum->text && isValid();
}

bool Size::mayEqual(const Size &other) const {
  if (lowest() > other.highest() || highest() < other.lowest())
    return false;
  if (*this == other)
    return true;
  Size difference = *this - other;
  return difference.lowest() <= 0 && difference.highest() >= 0;
}

bool Size::isAtMost(const Size &other) const {
  if (highest() <= other.lowest() || (other - *this).lowest() >= 0)
    return true;
  if (const Atom *atom = Sum::atomOf(*this); atom && atom->kind == Kind::Min)
    return atom->left.isAtMost(other) || atom->right.isAtMost(other);
  const Atom *atom = Sum::atomOf(other);
  return atom && atom->kind == Kind::Max &&
         (isAtMost(atom->left) || isAtMost(atom->right));
}

//===----------------------------------------------------------------------===//
// Structure
//===----------------------------------------------------------------------===//

Kind Size::getKind() const {
  if (!sum)
    return Kind::Fixed;
  if (sum->terms.empty())
    return Kind::Invalid;
  if (const Atom *atom = Sum::atomOf(*this))
    return atom->kind;
  return sum->terms.size() > 1 ? Kind::Add : Kind::Mul;
}

std::pair<Size, Size> Size::getOperands() const {
  if (const Atom *atom = Sum::atomOf(*this))
    return {atom->left, atom->right};
  Terms terms = sum->terms;
  auto last = terms.extract(std::prev(terms.end()));
  Factors &factors = last.key();
  if (!terms.empty())
    return {Sum::make(terms), Sum::make({{factors, last.mapped()}})};
  if (last.mapped() != 1)
    return {Sum::make({{factors, 1}}), last.mapped()};
  Size factor = Sum::make({{{factors.back()}, 1}});
  factors.pop_back();
  return {Sum::make({{factors, 1}}), factor};
}

StringRef Size::getName() const {
  const Atom *atom = Sum::atomOf(*this);
  return atom ? atom->name : StringRef();
}

SmallVector<Size, 2> Size::getNames() const {
  SmallVector<Size, 2> names;
  if (sum)
    for (const Atom *name : sum->names)
      names.push_back(Sum::make(*name));
  return names;
}

Size Size::substitute(function_ref<Size(const Size &)> replace) const {
  Kind kind = getKind();
  if (kind == Kind::Fixed || kind == Kind::Invalid)
    return *this;
  if (kind == Kind::Name)
    return replace(*this);
  auto [left, right] = getOperands();
  Size a = left.substitute(replace);
  Size b = right.substitute(replace);
  if (kind == Kind::Add || kind == Kind::Mul)
    return kind == Kind::Add ? a + b : a * b;
  if (kind == Kind::Div)
    return a.floorDiv(b);
  return kind == Kind::Min ? min(a, b) : max(a, b);
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Size operator+(const Size &a, const Size &b) {
  if (int64_t total = 0; a.isFixed() && b.isFixed())
    return AddOverflow(a.value, b.value, total) ? Sum::invalid() : total;
  if (!a.isValid() || !b.isValid())
    return Sum::invalid();
  Terms terms = Sum::termsOf(a);
  for (const auto &[factors, coefficient] : Sum::termsOf(b))
    if (int64_t &total = terms[factors]; AddOverflow(total, coefficient, total))
      return Sum::invalid();
  return Sum::make(std::move(terms));
}

Size operator*(const Size &a, const Size &b) {
  if (int64_t total = 0; a.isFixed() && b.isFixed())
    return MulOverflow(a.value, b.value, total) ? Sum::invalid() : total;
  if (!a.isValid() || !b.isValid())
    return Sum::invalid();
  Terms terms;
  Terms right = Sum::termsOf(b);
  for (const auto &[first, scale] : Sum::termsOf(a)) {
    for (const auto &[second, coefficient] : right) {
      Factors factors;
      std::ranges::merge(first, second, std::back_inserter(factors), {},
                         &Atom::text, &Atom::text);
      int64_t &total = terms[factors];
      if (int64_t term = 0; MulOverflow(scale, coefficient, term) ||
                            AddOverflow(total, term, total))
        return Sum::invalid();
    }
  }
  return Sum::make(std::move(terms));
}

std::optional<Size> Size::divideExactly(const Size &divisor) const {
  if (divisor == 0 || !divisor.isValid())
    return std::nullopt;
  auto [leading, scale] = *Sum::termsOf(divisor).begin();
  Size quotient = 0;
  Size rest = *this;
  for (int64_t step = 0; rest != 0; ++step) {
    if (step == maxLength || !rest.isValid() || rest.lowest() == INT64_MIN)
      return std::nullopt;
    auto [factors, coefficient] = *Sum::termsOf(rest).begin();
    Factors others;
    std::ranges::set_difference(factors, leading, std::back_inserter(others),
                                {}, &Atom::text, &Atom::text);
    if (others.size() + leading.size() != factors.size() || coefficient % scale)
      return std::nullopt;
    Size term = Sum::make({{others, coefficient / scale}});
    quotient = quotient + term;
    rest = rest - term * divisor;
  }
  return quotient;
}

static Size makeQuotient(const Size &a, const Size &b) {
  if (!a.isValid() || !b.isValid())
    return Sum::invalid();
  // The divisor is positive, though its range may not show that.
  int64_t least = std::max<int64_t>(b.lowest(), 1);
  auto [lowest, highest] =
      std::minmax({divideFloorSigned(a.lowest(), least),
                   divideFloorSigned(a.lowest(), b.highest()),
                   divideFloorSigned(a.highest(), least),
                   divideFloorSigned(a.highest(), b.highest())});
  return Sum::make(Atom{Kind::Div, "", a, b, lowest, highest});
}

Size Size::floorDiv(const Size &divisor) const {
  if (!isValid() || divisor == 0)
    return Sum::invalid();
  if (!divisor.isFixed()) {
    Size positive = max(divisor, 1);
    if (positive.isFixed())
      return floorDiv(positive);
    std::optional<Size> quotient = divideExactly(positive);
    return quotient ? *quotient : makeQuotient(*this, positive);
  }
  int64_t by = divisor.value;
  if (by < 0)
    return (*this * -1).floorDiv(divisor * -1);

  // Multiples of the divisor come out, and a common factor cancels.
  Terms whole;
  Terms rest;
  int64_t common = by;
  for (const auto &[factors, coefficient] : Sum::termsOf(*this)) {
    if (factors.empty() || coefficient % by == 0) {
      whole[factors] = divideFloorSigned(coefficient, by);
      rest[factors] = mod(coefficient, by);
    } else {
      rest[factors] = coefficient;
      common = std::gcd(common, coefficient);
    }
  }
  for (int64_t &coefficient : make_second_range(rest))
    coefficient /= common;
  by /= common;
  // (x / a + k) / b is (x + k * a) / (a * b), so strides in a row stay short.
  Size dividend = Sum::make(rest);
  Size offset = rest[{}];
  if (Size inner = dividend - offset; inner.getKind() == Kind::Div) {
    auto [x, a] = inner.getOperands();
    return Sum::make(whole) + (x + offset * a).floorDiv(a * by);
  }
  return Sum::make(whole) + makeQuotient(dividend, by);
}

static Size makeExtreme(Kind kind, const Size &a, const Size &b) {
  if (!a.isValid() || !b.isValid())
    return Sum::invalid();
  if (a.isAtMost(b))
    return kind == Kind::Min ? a : b;
  if (b.isAtMost(a))
    return kind == Kind::Min ? b : a;
  auto pick = [&](int64_t x, int64_t y) {
    return kind == Kind::Min ? std::min(x, y) : std::max(x, y);
  };
  bool swaps = a.spell() < b.spell();
  return Sum::make(Atom{kind, "", swaps ? b : a, swaps ? a : b,
                        pick(a.lowest(), b.lowest()),
                        pick(a.highest(), b.highest())});
}

Size Size::min(const Size &a, const Size &b) {
  return makeExtreme(Kind::Min, a, b);
}
Size Size::max(const Size &a, const Size &b) {
  return makeExtreme(Kind::Max, a, b);
}

} // namespace gcomp::graph
