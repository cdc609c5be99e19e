//===- Importer.h - What every input format provides ------------*- C++ -*-===//

#ifndef GCOMP_IMPORT_IMPORTER_H
#define GCOMP_IMPORT_IMPORTER_H

#include "gcomp/Dialect/Graph/HostTensor.h"
#include "gcomp/Support/Error.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

#include <map>
#include <set>
#include <string>
#include <vector>

namespace gcomp {

/// The flags that decide the signature of `main`.
struct ImportOptions {
  /// What a name in a stored graph stands for: what the flags say, which may
  /// only narrow the `range` that the graph gives it, or else that range.
  llvm::Expected<graph::Size>
  resolve(llvm::StringRef name, const std::optional<graph::Size> &range) const {
    auto given = dims.find(name.str());
    if (given == dims.end() && !range)
      return makeError("'" + name + "' has no size; add --dim");
    if (given == dims.end())
      return *range;
    // An importer may have relied on the range when it wrote the graph.
    if (range && (given->second.lowest() < range->lowest() ||
                  given->second.highest() > range->highest()))
      return makeError("the graph holds for " + range->spell() +
                       " only, so a flag cannot widen that range");
    return given->second;
  }

  /// --dim: each is fixed, or its own name with a range. Names are known to
  /// exist, and no input is left with an open size.
  std::map<std::string, graph::Size> dims;
  /// --shape and --const, by input. Both are known to fit that input.
  std::map<std::string, graph::Sizes> shapes;
  std::map<std::string, graph::HostTensor> constants;
  /// --bound, by the value whose size it limits; "" is for all sizes that
  /// follow from data and have no bound of their own.
  std::map<std::string, int64_t> bounds;
  /// The values that become the results, in order; empty for the model's own.
  std::vector<std::string> outputs;
  /// --training: a Dropout whose mode or ratio is an input may draw, which adds
  /// the random state to the signature.
  bool training = false;
};

/// What a model declares, which is known even while dimensions are open.
struct ModelSummary {
  struct Dim {
    /// Negative when open; such a dimension may have a name, or be an
    /// expression of names.
    int64_t size = -1;
    std::string name;
    /// It has a range in the model, or is an expression.
    bool needsNoFlag = false;
  };
  struct Tensor {
    std::string name;
    /// Null when it is not declared, or is not one of gcomp's.
    mlir::Type element;
    /// Nothing when the rank is not declared.
    std::optional<std::vector<Dim>> shape;
    /// An input with a default value, which only --const can replace.
    bool hasDefault = false;
  };

  struct Export {
    std::string name;
    std::vector<Tensor> inputs, outputs;
  };

  /// Those of `main`, which a file with exports need not have.
  std::vector<Tensor> inputs, outputs;
  bool hasMain = true;
  /// The other entries that the file itself has.
  std::vector<Export> exports;
  /// Every named dimension that flags can set, those of other functions too.
  std::set<std::string> dims;
  /// The values that --output may name.
  std::set<std::string> values;
  std::map<std::string, int64_t> opCounts, unsupportedOps;
  int64_t weightBytes = 0;
};

/// A parsed model. Errors go to the context's diagnostics.
class Importer {
public:
  virtual ~Importer() = default;

  virtual ModelSummary summarize() = 0;
  /// The inputs of `main` that `outputs` depend on; only those need sizes.
  virtual std::set<std::string>
  findNeededInputs(llvm::ArrayRef<std::string> outputs) = 0;
  /// The named dimensions that must have a size, whatever the inputs' shapes.
  virtual std::set<std::string>
  findNeededDims(llvm::ArrayRef<std::string> outputs) {
    return {};
  }
  /// Builds the graph, once per call, or gives null. Entries are public, and
  /// their arguments and results carry `graph.name`. An input that is not
  /// needed stays in the signature, unless its size is open.
  virtual mlir::OwningOpRef<mlir::ModuleOp>
  import(const ImportOptions &options) = 0;
};

} // namespace gcomp

#endif // GCOMP_IMPORT_IMPORTER_H
