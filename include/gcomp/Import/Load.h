//===- Load.h - From a path and flags to a graph ----------------*- C++ -*-===//
//
// Errors here are of three kinds (see Support/Error.h): a UsageError, a
// ReportedError, or a message about an input file that is yet to be printed.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_IMPORT_LOAD_H
#define GCOMP_IMPORT_LOAD_H

#include "gcomp/Dialect/Graph/GradientRequest.h"
#include "gcomp/Import/Importer.h"
#include "gcomp/Support/Error.h"
#include "gcomp/Support/Files.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <functional>

namespace gcomp {

/// The shape of a value that is at hand for an input in a model's summary.
struct InputExample {
  const ModelSummary::Tensor *declared;
  graph::Shape shape;
};

struct LoadOptions {
  /// One string for each use of --dim, --shape, --const, --output, --entry,
  /// --state, --grad, --jacobian, --bound and --last, as it was typed.
  std::vector<std::string> dims, shapes, constants, outputs, entries, states,
      grads, jacobians, bounds, lasts;
  bool training = false;
  /// They give the sizes that those flags leave open.
  std::vector<InputExample> examples;
  /// Appends one named result for each request to an entry made from `main`,
  /// or reports an error. Needed only with `grads` or `jacobians`.
  std::function<mlir::LogicalResult(mlir::func::FuncOp,
                                    llvm::ArrayRef<GradientRequest>)>
      appendGradients;
  /// Leaves the names of nodes and values on the ops, to write the graph out.
  /// They would keep equal ops from being merged.
  bool keepNames = false;
};

/// A model in any format. Diagnostics go to the context.
class Model {
public:
  /// Parses the file, whose content tells its format; `-` is standard input.
  static llvm::Expected<std::unique_ptr<Model>>
  open(mlir::MLIRContext *context, llvm::StringRef path,
       bool allowOutsideWeights = false);
  static llvm::Expected<std::unique_ptr<Model>>
  open(mlir::MLIRContext *context, const MappedFile &file, WeightFiles files);

  /// Builds the verified graph, whose public functions are the entries.
  llvm::Expected<mlir::OwningOpRef<mlir::ModuleOp>>
  load(const LoadOptions &options);

  const ModelSummary &getSummary() const { return summary; }
  /// "JSON graph", "MLIR text", "ONNX" or "ONNX JSON".
  llvm::StringRef getFormat() const { return format; }
  /// The weight files and --const files read so far; not the model itself.
  llvm::ArrayRef<std::string> getFilesRead() const {
    return files.getFilesRead();
  }

private:
  Model(mlir::MLIRContext *context, WeightFiles files)
      : context(context), files(std::move(files)) {}

  mlir::MLIRContext *context;
  WeightFiles files;
  llvm::StringRef format;
  std::unique_ptr<Importer> importer;
  ModelSummary summary;
};

} // namespace gcomp

#endif // GCOMP_IMPORT_LOAD_H
