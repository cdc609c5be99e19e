//===- Interface.h - A model as C sees it -----------------------*- C++ -*-===//

#ifndef GCOMP_TARGET_INTERFACE_H
#define GCOMP_TARGET_INTERFACE_H

#include "gcomp/Dialect/Graph/Types.h"

#include "mlir/IR/BuiltinOps.h"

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
    /// The type of that output. A state may have grown.
    mlir::RankedTensorType resultType = {};
    /// Its sizes, with the name of a field for each that the call sets.
    graph::Sizes resultSizes = {};

    /// The sizes that the memory is dense at: for a state, its bounds.
    graph::Sizes getLayout() const;
    /// Whether the sizes of a call may leave it without elements.
    bool mayBeEmpty() const;
  };

  /// A member of an entry's struct of sizes.
  struct Field {
    /// No other field has it.
    std::string name;
    /// Input if the caller sets it, or else Output.
    Role role;
    graph::Size size;

    /// Its name, with its range.
    graph::Size getVariable() const;
  };

  struct Entry {
    std::string name;
    /// The C function that runs it.
    std::string symbol;
    /// The tensors, in the order of the C parameters.
    std::vector<Buffer> buffers;
    /// Inputs first. If there is any, their struct follows the buffers.
    std::vector<Field> sizes = {};

    llvm::ArrayRef<Field> getGivenSizes() const;
    /// Whether `size` follows from those alone, and not from data.
    bool isForeseen(const graph::Size &size) const;
    /// The pointers that `model_call` takes.
    size_t getPointerCount() const { return buffers.size() + !sizes.empty(); }
  };

  /// Starts every symbol, and in capitals every macro.
  std::string prefix;
  /// `main`, if there is one, comes first.
  std::vector<Entry> entries;

  /// Describes the public functions of a module of graph ops.
  static Interface of(mlir::ModuleOp module, llvm::StringRef prefix);

  bool hasSizes() const;
  /// The entry's symbol, with `word` in place of `run`.
  std::string getSymbol(llvm::StringRef word, const Entry &entry) const;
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
