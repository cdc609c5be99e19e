//===- Error.cpp - The kinds of failure -----------------------------------===//

#include "gcomp/Support/Error.h"

namespace gcomp {

char UsageError::ID = 0;
char ReportedError::ID = 0;

} // namespace gcomp
