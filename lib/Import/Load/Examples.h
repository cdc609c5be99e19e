//===- Examples.h - Open sizes from the inputs at hand ----------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_LOAD_EXAMPLES_H
#define GCOMP_LIB_IMPORT_LOAD_EXAMPLES_H

#include "Flags.h"

namespace gcomp {

/// Adds to `options` the sizes that it leaves open and `flags.examples` show.
void takeSizesFromExamples(const ModelSummary &model, const Flags &flags,
                           ImportOptions &options);

} // namespace gcomp

#endif // GCOMP_LIB_IMPORT_LOAD_EXAMPLES_H
