//===- Diagnostics.h - How errors and remarks read --------------*- C++ -*-===//

#ifndef GCOMP_LIB_DRIVER_DIAGNOSTICS_H
#define GCOMP_LIB_DRIVER_DIAGNOSTICS_H

#include "gcomp/Driver/Commands.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/Error.h"

namespace gcomp {

/// Prints `place: error: message`, and the notes likewise. `input` stands in
/// for a place that is not known.
void printDiagnostic(const mlir::Diagnostic &diagnostic, llvm::StringRef input);
/// The same as text, without the labels.
std::string describeDiagnostic(const mlir::Diagnostic &diagnostic,
                               llvm::StringRef input);

/// Prints the error, unless that has happened, and says how to exit.
ExitStatus report(llvm::Error error);

/// `text` with its control characters escaped, for a terminal.
std::string makePrintable(llvm::StringRef text);

} // namespace gcomp

#endif // GCOMP_LIB_DRIVER_DIAGNOSTICS_H
