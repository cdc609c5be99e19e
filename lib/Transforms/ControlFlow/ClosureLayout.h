//===- ClosureLayout.h - How closures are held at run time ------*- C++ -*-===//
//
// A closure's type says nothing about which body it runs or what it captured.
// A layout says both, and so gives a value a type with no closure in it.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_TRANSFORMS_CONTROLFLOW_CLOSURELAYOUT_H
#define GCOMP_TRANSFORMS_CONTROLFLOW_CLOSURELAYOUT_H

#include "mlir/IR/Builders.h"

#include <map>
#include <tuple>
#include <vector>

namespace gcomp {

/// Layouts are unique, so pointers compare them.
struct Layout {
  /// The type at run time. A closure with one candidate is that one's context;
  /// with more, it is a tuple of a tag and every context.
  mlir::Type type;
  /// For a closure: the numbers of the bodies that it may run, ascending. The
  /// tag is one of them.
  std::vector<unsigned> candidates;
  /// A tuple's elements, or each candidate's context.
  std::vector<const Layout *> parts;
};

/// A value that has no closure in its type, with what it stands for.
struct Held {
  mlir::Value value;
  const Layout *layout;
};

class LayoutTable {
public:
  explicit LayoutTable(mlir::MLIRContext *context) : context(context) {}

  const Layout *getTensor(mlir::Type type);
  const Layout *getTuple(std::vector<const Layout *> elements);
  const Layout *getClosure(std::vector<unsigned> candidates,
                           std::vector<const Layout *> contexts);
  /// The least layout that can hold all that either can.
  const Layout *join(const Layout *a, const Layout *b);

private:
  const Layout *intern(const Layout &layout);

  using Key = std::tuple<const void *, std::vector<unsigned>,
                         std::vector<const Layout *>>;
  mlir::MLIRContext *context;
  std::map<Key, Layout> layouts;
  llvm::DenseMap<std::pair<const Layout *, const Layout *>, const Layout *>
      joins;
};

/// The elements of a tuple, taken from its `tuple` op if it has one.
llvm::SmallVector<mlir::Value> unpack(mlir::ImplicitLocOpBuilder &builder,
                                      mlir::Value tuple);

mlir::Value createTag(mlir::ImplicitLocOpBuilder &builder, unsigned candidate);

/// A closure at run time. The tag is null if there is one candidate.
struct ClosureParts {
  mlir::Value tag;
  llvm::SmallVector<mlir::Value> contexts;
};
ClosureParts unpackClosure(mlir::ImplicitLocOpBuilder &builder, Held closure);

/// Gives the context of a candidate that is not the chosen one. Nothing will
/// read it, so any value of that layout will do.
using ContextFiller =
    llvm::function_ref<mlir::Value(unsigned candidate, const Layout *context)>;

/// `from` in the layout `to`, which is a join of its own with others.
mlir::Value widen(mlir::ImplicitLocOpBuilder &builder, Held from,
                  const Layout *to, ContextFiller fill);

} // namespace gcomp

#endif // GCOMP_TRANSFORMS_CONTROLFLOW_CLOSURELAYOUT_H
