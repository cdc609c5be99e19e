//===- Options.h - What the command line can ask for ------------*- C++ -*-===//

#ifndef GCOMP_DRIVER_OPTIONS_H
#define GCOMP_DRIVER_OPTIONS_H

#include "gcomp/Transforms/ControlFlow.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gcomp {

/// What every command takes. Strings are as the user typed them.
struct CompileOptions {
  std::string input;
  bool allowOutsideWeights = false;
  std::vector<std::string> dims, shapes, constants, outputs, entries, states,
      grads, jacobians, bounds, lasts;
  bool training = false;

  std::string name, target, cpu;
  std::string precision = "f32";
  bool optimize = true;
  /// -Os.
  bool compact = false;
  bool fusion = true;
  bool trace = false;
  ControlFlowOptions controlFlow;

  std::vector<std::string> printAfter;
  bool remarks = false;
  bool timePasses = false;
  /// Verifies the IR after each pass.
  bool verify = false;
};

struct OutputOptions {
  std::string path;
  /// Empty to go by the ending of `path`.
  std::string kind;
  /// -MD, -MF and -MP.
  bool depfile = false;
  std::string depfilePath;
  bool phonyTargets = false;
};

struct CallOptions {
  /// Empty for the first.
  std::string entry;
  /// NAME=FILE.
  std::vector<std::string> inputs;
  /// NAME=N, with commas between several.
  std::vector<std::string> sizes;
  int32_t threads = 1;
  /// Starts the random state, unless `inputs` gives it.
  uint64_t seed = 0;
};

struct BenchOptions {
  double seconds = 1;
  bool profile = false;
  bool json = false;
  /// Where to write the tasks of one call; empty for nowhere.
  std::string timeline;
};

struct CheckOptions {
  /// NAME=FILE.
  std::vector<std::string> expectations;
  /// Nothing to go by the type of each tensor.
  std::optional<double> tolerance;
};

} // namespace gcomp

#endif // GCOMP_DRIVER_OPTIONS_H
