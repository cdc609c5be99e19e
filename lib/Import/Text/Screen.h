//===- Screen.h - Makes text safe for MLIR's parser -------------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_TEXT_SCREEN_H
#define GCOMP_LIB_IMPORT_TEXT_SCREEN_H

#include "gcomp/Support/Text.h"

namespace gcomp {

/// MLIR's parser trusts its input: it recurses without a limit, sizes tables by
/// the numbers that it reads, and expands aliases. This refuses what no graph
/// needs, and blanks `loc(...)`, so that errors point into this very file.
mlir::LogicalResult screenText(llvm::MutableArrayRef<char> text,
                               const LineIndex &lines);

} // namespace gcomp

#endif // GCOMP_LIB_IMPORT_TEXT_SCREEN_H
