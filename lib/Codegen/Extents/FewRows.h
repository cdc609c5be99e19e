//===- FewRows.h - Products that should not copy an operand -----*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EXTENTS_FEWROWS_H
#define GCOMP_LIB_CODEGEN_EXTENTS_FEWROWS_H

#include "Extents/OpExtents.h"

namespace gcomp {

/// Lets `product` read its right operand where it lies, if its `needed` rows
/// may be few while that is large, as when a token attends to a cache. A copy
/// would then take longer than the product.
void avoidCopyForFewRows(exec::ContractionOp product, const Extents &needed);

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EXTENTS_FEWROWS_H
