//===- SizeNames.h - The names of sizes that follow from data ---*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_SIZES_SIZENAMES_H
#define GCOMP_LIB_IMPORT_ONNX_SIZES_SIZENAMES_H

#include "gcomp/Import/Importer.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

namespace gcomp::onnx {

/// The most that follows from other values for a size to count as bounded. A
/// larger figure is the limit of some type, or an exporter's "no limit".
constexpr int64_t maxOwnBound = int64_t{1} << 24;

class SizeNames {
public:
  /// What a name stands for: a formula, or the count that a mask gives.
  using Meaning = std::pair<const void *, std::string>;

  explicit SizeNames(const ImportOptions &options);

  /// A name like `hint` that no other size has.
  graph::Size create(llvm::StringRef hint, int64_t lowest, int64_t highest);
  /// How many have been created.
  size_t count() const { return numbers.size(); }
  /// Whether `size` has a name that was created when there were `first` or
  /// more.
  bool followsFromData(const graph::Size &size, size_t first = 0) const;
  /// Whether any size varies so far.
  bool anyVaries() const { return isAnyGiven || count() > 0; }

  void remember(const Meaning &meaning, const graph::Size &name,
                mlir::Block *block) {
    meanings.insert_or_assign(meaning, std::pair(name, block));
  }
  /// The name for `meaning`, if there is one that holds in `block`.
  std::optional<graph::Size> recall(const Meaning &meaning,
                                    mlir::Block *block) const;

  /// What --bound says about the first of `values` that it names.
  std::optional<int64_t> findBound(llvm::ArrayRef<std::string> values) const;
  std::optional<int64_t> findGeneralBound() const;

  /// The blocks of the graphs that are being imported, the outermost first.
  llvm::SmallVector<mlir::Block *> openBlocks;
  /// A loop first tries to keep its shapes fixed, by copying its body. In that
  /// time no operand gives a size that is not known, and `wasDenied` tells
  /// whether one would have.
  bool keepsFixed = false, wasDenied = false;

private:
  const ImportOptions &options;
  llvm::StringSet<> given;
  bool isAnyGiven = false;
  llvm::StringMap<size_t> numbers;
  std::map<Meaning, std::pair<graph::Size, mlir::Block *>> meanings;
};

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_SIZES_SIZENAMES_H
