//===- CallSizes.h - The struct of sizes for a call in process --*- C++ -*-===//

#ifndef GCOMP_LIB_DRIVER_CALLSIZES_H
#define GCOMP_LIB_DRIVER_CALLSIZES_H

#include "gcomp/Target/Interface.h"

namespace gcomp {

/// The sizes that an entry's caller gives are open until something sets them.
class CallSizes {
public:
  explicit CallSizes(const Interface::Entry &entry)
      : entry(entry), values(entry.sizes.size(), open) {}

  /// Takes the argument of one --size.
  llvm::Error set(llvm::StringRef argument);
  /// Sets the size that each axis of an input determines, given the others.
  /// Tells whether there was any.
  bool learn(mlir::Type declared, llvm::ArrayRef<int64_t> shape);
  /// Sets the open sizes to their bounds, less the room that states need to
  /// grow, and gives their names.
  std::vector<std::string> assumeLargest();

  /// `size` with the value of each field that has one.
  graph::Size substitute(const graph::Size &size) const;
  mlir::RankedTensorType getType(llvm::ArrayRef<graph::Size> sizes,
                                 mlir::Type element) const;
  /// What the C interface reads and writes.
  llvm::MutableArrayRef<int64_t> getValues() { return values; }

private:
  static constexpr int64_t open = -1;

  /// The position of the field that `name` stands for, if it is one.
  std::optional<size_t> find(const graph::Size &name) const;

  const Interface::Entry &entry;
  std::vector<int64_t> values;
};

} // namespace gcomp

#endif // GCOMP_LIB_DRIVER_CALLSIZES_H
