//===- Interface.h - A model as C sees it -----------------------*- C++ -*-===//

#ifndef GCOMP_TARGET_INTERFACE_H
#define GCOMP_TARGET_INTERFACE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"

#include <string>
#include <vector>

namespace gcomp {

class Target;
struct ProgramLayout;

struct Interface {
  enum class Role : uint8_t { Input, Output, State };

  struct Buffer {
    std::string name;
    Role role;
    mlir::RankedTensorType type;
    /// The output that it holds after a call; for an input, empty.
    std::string resultName;
    /// See `graph::labelsAttr`; may be null.
    mlir::ArrayAttr labels = {};
  };

  struct Entry {
    std::string name;
    /// The C function that runs it.
    std::string symbol;
    /// In the order of the C parameters.
    std::vector<Buffer> buffers;
  };

  /// Starts every symbol, and in capitals every macro.
  std::string prefix;
  /// `main`, if there is one, comes first.
  std::vector<Entry> entries;

  /// Describes the public functions of a module of graph ops.
  static Interface of(mlir::ModuleOp module, llvm::StringRef prefix);
};

llvm::StringRef getRoleName(Interface::Role role);

/// The bytes of a workspace for no thread at all: the arena, and the room to
/// align it.
int64_t getWorkspaceBaseBytes(const ProgramLayout &layout);

/// The JSON text that `model_info` returns.
std::string formatModelInfo(const Interface &interface, const Target &target);

void printHeader(const Interface &interface, const ProgramLayout &layout,
                 const Target &target, llvm::raw_ostream &os);
/// Whether printHeader() wrote the file that starts with `text`.
bool isGeneratedHeader(llvm::StringRef text);

} // namespace gcomp

#endif // GCOMP_TARGET_INTERFACE_H
