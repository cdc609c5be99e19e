//===- Constants.h - The data of constants and literals ---------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_JSON_CONSTANTS_H
#define GCOMP_LIB_IMPORT_JSON_CONSTANTS_H

#include "gcomp/Import/TensorFiles/Safetensors.h"

#include <map>

namespace gcomp::json {

/// Each member reports its own errors, and then gives nothing.
class ConstantReader {
public:
  ConstantReader(mlir::MLIRContext *context, const Document &document,
                 WeightFiles &files)
      : context(context), document(document), files(files) {}

  /// The data of a `constant` node. `type` is null if it declares none.
  std::optional<graph::HostTensor> readNode(const Value &node,
                                            mlir::RankedTensorType type);
  /// A nested or flat list, or one element for all.
  std::optional<graph::HostTensor> readElements(const Value &value,
                                                mlir::RankedTensorType type);
  /// The tensor that a node's `file` and `key` name. Reports nothing.
  llvm::Expected<graph::HostTensor> readFile(const Value &node);

private:
  llvm::Expected<graph::HostTensor>
  readTensor(const MappedFile &file, std::optional<llvm::StringRef> key);
  mlir::LogicalResult append(const Value &value, mlir::RankedTensorType type,
                             llvm::ArrayRef<int64_t> shape,
                             std::vector<char> &bytes);
  std::optional<graph::HostTensor> readBase64(const Value &value,
                                              mlir::RankedTensorType type);

  mlir::MLIRContext *context;
  const Document &document;
  WeightFiles &files;
  std::map<const llvm::MemoryBuffer *, Safetensors> archives;
  /// By file and key. Their bytes keep their addresses while the reader lives.
  std::map<
      std::pair<const llvm::MemoryBuffer *, std::optional<llvm::StringRef>>,
      graph::HostTensor>
      tensors;
};

/// The element type that a literal must have as the op's input of that name,
/// whatever stands beside it; null if the other inputs decide.
mlir::Type getFixedInputElement(mlir::MLIRContext *context,
                                llvm::StringRef inputName);

} // namespace gcomp::json

#endif // GCOMP_LIB_IMPORT_JSON_CONSTANTS_H
