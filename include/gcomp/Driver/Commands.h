//===- Commands.h - What the gcomp program does -----------------*- C++ -*-===//
//
// Each command prints its own errors, and returns the exit status.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_DRIVER_COMMANDS_H
#define GCOMP_DRIVER_COMMANDS_H

#include "gcomp/Driver/Options.h"

namespace gcomp {

enum class ExitStatus : uint8_t { Done, Failed, WrongUsage };

ExitStatus compileCommand(CompileOptions options, const OutputOptions &output);
/// Saves the results in `saveFolder`, unless that is empty.
ExitStatus runCommand(const CompileOptions &options, const CallOptions &call,
                      const std::string &saveFolder);
ExitStatus benchCommand(CompileOptions options, const CallOptions &call,
                        const BenchOptions &bench);
ExitStatus checkCommand(const CompileOptions &options, const CallOptions &call,
                        const CheckOptions &check);
ExitStatus inspectCommand(const CompileOptions &options, bool json);

} // namespace gcomp

#endif // GCOMP_DRIVER_COMMANDS_H
