//===- Sizes.h - Which sizes the flags fix ----------------------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_LOAD_SIZES_H
#define GCOMP_LIB_IMPORT_LOAD_SIZES_H

#include "Flags.h"

namespace gcomp {

/// The sizes for one import of a model.
struct ImportSizes {
  ImportOptions options;
  /// The flags that would close what is still open; empty if nothing is.
  std::vector<std::string> missingFlags;
};

/// Joins --dim with an entry's `overrides`, and with the named dimensions that
/// --shape and --const fix in passing.
llvm::Expected<ImportSizes> resolveSizes(Importer &importer,
                                         const ModelSummary &model,
                                         const Flags &flags,
                                         const DimSizes &overrides);

} // namespace gcomp

#endif // GCOMP_LIB_IMPORT_LOAD_SIZES_H
