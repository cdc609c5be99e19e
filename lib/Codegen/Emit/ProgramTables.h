//===- ProgramTables.h - Collects what a program needs in memory *- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_PROGRAMTABLES_H
#define GCOMP_LIB_CODEGEN_EMIT_PROGRAMTABLES_H

#include "gcomp/Codegen/Program.h"

#include "llvm/ADT/MapVector.h"

namespace gcomp {

/// Places the weights and numbers the messages, for takeProgramLayout().
class ProgramTables {
public:
  /// Goes on from the layout that `module` was handed, if any.
  explicit ProgramTables(mlir::ModuleOp module);

  /// The offset of a constant. Constants lie in the order of their first use,
  /// so a run reads them from front to back.
  int64_t placeWeight(mlir::ElementsAttr value);
  int32_t statusOfAssert(mlir::StringAttr message);
  /// The number of the first of a kernel's sites.
  int32_t placeSites(mlir::ArrayAttr nodes);
  void attachTo(mlir::ModuleOp module) const;

  int64_t arenaBytes = 0;
  int64_t scratchBytes = 0;

private:
  llvm::SmallVector<mlir::Attribute> weights;
  llvm::SmallVector<int64_t> offsets;
  llvm::DenseMap<std::pair<const void *, size_t>, int64_t> offsetsByData;
  int64_t weightBytes = 0;
  llvm::MapVector<mlir::Attribute, int32_t> asserts;
  llvm::MapVector<mlir::Attribute, int32_t> firstSites;
  size_t siteCount = 0;
};

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_PROGRAMTABLES_H
