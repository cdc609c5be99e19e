//===- Flags.h - The flags that shape a model's entries ---------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_LOAD_FLAGS_H
#define GCOMP_LIB_IMPORT_LOAD_FLAGS_H

#include "gcomp/Import/Load.h"

namespace gcomp {

using DimSizes = std::map<std::string, graph::Size>;

/// LoadOptions, parsed and checked against the names in a model.
struct Flags {
  struct Entry {
    std::string name;
    DimSizes dims;
  };
  struct State {
    std::string input, output;
  };
  struct Last {
    std::string output;
    int64_t axis;
  };
  struct Gradient {
    std::string output, input;
    bool jacobian = false;
    /// Whether `output` is an earlier derivative, and no value of the model.
    bool isNested = false;

    std::string getName() const {
      return (jacobian ? "j" : "d") + output + "_d" + input;
    }
  };

  /// `dims` holds --dim alone. `outputs` is what the user listed, then what
  /// the states need, then `unlistedOutputs` that only gradients need.
  ImportOptions import;
  size_t unlistedOutputs = 0;
  std::vector<Entry> entries;
  std::vector<State> states;
  std::vector<Last> lasts;
  std::vector<Gradient> gradients;
  std::vector<InputExample> examples;
};

llvm::Expected<Flags> parseFlags(mlir::MLIRContext *context,
                                 const LoadOptions &options,
                                 const ModelSummary &model, WeightFiles &files);

/// `8` or `1..8`.
std::string formatRange(const graph::Size &size);
/// `f32[batch,?,3]`, or as much of it as is declared.
std::string formatDeclaredType(const ModelSummary::Tensor &tensor);

} // namespace gcomp

#endif // GCOMP_LIB_IMPORT_LOAD_FLAGS_H
