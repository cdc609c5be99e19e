//===- Padding.h - Builds ops on tensors padded to their bounds -*- C++ -*-===//

#ifndef GCOMP_LIB_TRANSFORMS_SIZES_PADDING_H
#define GCOMP_LIB_TRANSFORMS_SIZES_PADDING_H

#include "gcomp/Dialect/Graph/GraphBuilder.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

namespace gcomp {

/// A tensor of `sizes`, at the front of each axis of `data`. An axis that
/// varies has some length that is enough, and the others have their own.
struct Padded {
  mlir::Value data;
  graph::Sizes sizes;
};

/// A builder for one body. That of a body within starts as a copy of it.
class Padding : public graph::GraphBuilder {
public:
  using Size = graph::Size;
  using Sizes = llvm::ArrayRef<Size>;

  Padding(mlir::Location loc, bool isDifferentiated)
      : GraphBuilder(loc, loc.getContext()),
        isDifferentiated(isDifferentiated) {}

  bool failed() const { return refused || GraphBuilder::failed(); }
  void fail(const llvm::Twine &message);
  /// Marks a failure that has been reported already.
  void fail() { refused = true; }

  // Sizes.

  void define(const Size &name, Value value) { values[name.spell()] = value; }
  /// The same for a value that has to be checked.
  void defineInRange(const Size &name, Value value);
  bool isDefined(const Size &name) const {
    return values.contains(name.spell());
  }
  /// An `i64[]`.
  Value valueOf(const Size &size);
  llvm::SmallVector<Value> valuesOf(Sizes sizes);
  /// Checks that `size` is at most `capacity`, which is its bound from here on.
  void limit(const Size &size, int64_t capacity);
  int64_t boundOf(const Size &size) const;
  graph::Shape boundsOf(Sizes sizes) const;

  // Checks at run time. What the ranges prove, or is checked already, is not.

  void require(Value holds);
  void requireEqual(const Size &a, const Size &b);
  void requireAtMost(const Size &a, const Size &b);

  // Tensors.

  /// `data`, cut or padded at the end of each axis.
  Value fit(Value data, Ints shape);
  Value fitAxis(Value data, int64_t axis, int64_t length);
  /// Checks that `axis` of `x` has `size`, and gives it that size and `length`.
  void align(Padded &x, int64_t axis, const Size &size, int64_t length);
  /// The same for the `nth` last axis of each of `tensors`, at the least length
  /// among them, which it gives. If they broadcast, axes of size 1 stay.
  int64_t alignAxes(llvm::MutableArrayRef<Padded> tensors, int64_t nth,
                    const Size &size, bool broadcasts = false);
  /// For `tensors` that broadcast to `sizes`, but for `skipped` last axes.
  graph::Shape alignBroadcast(llvm::MutableArrayRef<Padded> tensors,
                              Sizes sizes, int64_t skipped = 0);
  /// `x` with the scalar `fill` past the end of `axis`.
  Value mask(const Padded &x, int64_t axis, Value fill);
  /// The same for every axis. With a null `fill`, this only tells the back end
  /// that an op whose reads it cannot follow needs no more of `x`.
  Value maskAll(Padded x, Value fill);
  /// What leaves any other element of the type of `x` as it is.
  Value identity(graph::ScalarOp combiner, Value x);

  /// A gradient multiplies dead elements by 0 and sums them, so each op must
  /// then be given floats that are 0 there.
  const bool isDifferentiated;

private:
  /// By the spelling of a size.
  llvm::StringMap<Value> values;
  llvm::StringMap<int64_t> capacities;
  llvm::StringSet<> checked;
  bool refused = false;
};

/// These give the padded result of `op`, or null if it is not of their family.
/// An axis of it may be longer than its bound.
mlir::Value padArithmetic(Padding &b, mlir::Operation *op,
                          llvm::MutableArrayRef<Padded> operands);
mlir::Value padMovement(Padding &b, mlir::Operation *op,
                        llvm::MutableArrayRef<Padded> operands);

/// `op` again, on other operands.
mlir::Value repeat(Padding &b, mlir::Operation *op,
                   llvm::ArrayRef<Padded> operands);

} // namespace gcomp

#endif // GCOMP_LIB_TRANSFORMS_SIZES_PADDING_H
