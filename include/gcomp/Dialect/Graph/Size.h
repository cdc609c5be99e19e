//===- Size.h - A size that may vary at run time ----------------*- C++ -*-===//

#ifndef GCOMP_DIALECT_GRAPH_SIZE_H
#define GCOMP_DIALECT_GRAPH_SIZE_H

#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <optional>
#include <string>

namespace gcomp::graph {

/// An integer, or an expression of named sizes that each have a range.
///
/// It is kept as a polynomial in names, quotients, minima and maxima, so that
/// `batch * (seq + 1)` and `batch + seq * batch` are one expression. MLIR's
/// affine expressions have no such form for products, and no ranges.
///
/// Arithmetic that could overflow, or that gives a very long expression, gives
/// an invalid size, as does all further arithmetic on that.
class Size {
public:
  enum class Kind : uint8_t { Fixed, Name, Add, Mul, Div, Min, Max, Invalid };

  Size(int64_t value = 0) : value(value) {}
  static Size named(llvm::StringRef name, int64_t lowest, int64_t highest);

  bool isFixed() const { return !sum; }
  bool isValid() const { return getKind() != Kind::Invalid; }
  /// Bounds on its value; both are the value of a fixed size.
  int64_t lowest() const;
  int64_t highest() const;

  /// The expression as a tree. Div rounds down, and its divisor is positive.
  Kind getKind() const;
  /// For the kinds from Add to Max.
  std::pair<Size, Size> getOperands() const;
  /// Empty unless the kind is Name.
  llvm::StringRef getName() const;
  /// The distinct names in it.
  llvm::SmallVector<Size, 2> getNames() const;
  /// The same expression of what `replace` gives for each name.
  Size substitute(llvm::function_ref<Size(const Size &)> replace) const;

  friend Size operator+(const Size &a, const Size &b);
  friend Size operator*(const Size &a, const Size &b);
  friend Size operator-(const Size &a, const Size &b) { return a + b * -1; }
  /// Rounds down. A divisor that varies counts as at least 1.
  Size floorDiv(const Size &divisor) const;
  Size ceilDiv(const Size &divisor) const {
    return (*this + divisor - 1).floorDiv(divisor);
  }
  /// The size that gives this one when it is multiplied by `divisor`, if the
  /// expressions show one.
  std::optional<Size> divideExactly(const Size &divisor) const;
  static Size min(const Size &a, const Size &b);
  static Size max(const Size &a, const Size &b);

  /// Whether these are one expression. Others may still have equal values.
  bool operator==(const Size &other) const;
  /// False only if the values differ whatever the names stand for.
  bool mayEqual(const Size &other) const;
  /// True only if that holds whatever the names stand for.
  bool isAtMost(const Size &other) const;
  friend llvm::hash_code hash_value(const Size &size) {
    return llvm::hash_value(size.spell());
  }

  /// `2*seq+1`, for messages.
  std::string str() const;
  /// `2*seq{1..512}+1`, as graphs are stored.
  std::string spell() const;

  struct Sum;

private:
  friend struct Sum;

  int64_t value = 0;
  /// Null for a fixed size.
  std::shared_ptr<const Sum> sum;
};

/// Gives the size that a name stands for. `range` is the name with the range
/// that the text gives it, if it does.
using NameResolver = llvm::function_ref<llvm::Expected<Size>(
    llvm::StringRef name, const std::optional<Size> &range)>;

/// Reads an expression, as Size::spell() writes them, off the front of `text`.
llvm::Expected<Size> consumeSize(llvm::StringRef &text, NameResolver resolve);
/// The same for all of `text`.
llvm::Expected<Size> parseSize(llvm::StringRef text, NameResolver resolve);
/// A name as expressions write it: in single quotes unless it is one word.
std::string spellName(llvm::StringRef name);

} // namespace gcomp::graph

#endif // GCOMP_DIALECT_GRAPH_SIZE_H
