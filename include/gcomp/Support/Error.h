//===- Error.h - The kinds of failure ---------------------------*- C++ -*-===//

#ifndef GCOMP_SUPPORT_ERROR_H
#define GCOMP_SUPPORT_ERROR_H

#include "llvm/ADT/Twine.h"
#include "llvm/Support/Error.h"

namespace gcomp {

/// An error that is only its message.
inline llvm::Error makeError(const llvm::Twine &message) {
  return llvm::createStringError(message);
}

/// The command line is wrong, rather than the input.
class UsageError : public llvm::ErrorInfo<UsageError, llvm::StringError> {
public:
  explicit UsageError(const llvm::Twine &message)
      : ErrorInfo(message, llvm::inconvertibleErrorCode()) {}
  static char ID; // NOLINT(readability-identifier-naming): LLVM's name for it.
};

/// The input is wrong, and the context's diagnostics have already said how.
class ReportedError : public llvm::ErrorInfo<ReportedError, llvm::StringError> {
public:
  ReportedError()
      : ErrorInfo("the input is wrong", llvm::inconvertibleErrorCode()) {}
  static char ID; // NOLINT(readability-identifier-naming): LLVM's name for it.
};

inline llvm::Error usageError(const llvm::Twine &message) {
  return llvm::make_error<UsageError>(message);
}
inline llvm::Error reportedError() { return llvm::make_error<ReportedError>(); }

} // namespace gcomp

#endif // GCOMP_SUPPORT_ERROR_H
