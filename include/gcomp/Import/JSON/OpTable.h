//===- OpTable.h - The JSON form of each op ---------------------*- C++ -*-===//
//
// scripts/generate_ops.py derives the table from the ops' definitions.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_IMPORT_JSON_OPTABLE_H
#define GCOMP_IMPORT_JSON_OPTABLE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <vector>

namespace gcomp {

enum class AttributeKind : uint8_t {
  Int,
  Ints,
  Size,
  Sizes,
  Bool,
  String,
  Element,
  Callee,
  Tensor
};

struct AttributeSpec {
  llvm::StringRef name;
  AttributeKind kind;
  bool required;
};

struct OpSpec {
  /// The declared name of the input at `position`.
  llvm::StringRef getInputName(size_t position) const {
    return inputs[std::min(position, inputs.size() - 1)];
  }

  /// Without `graph.`.
  llvm::StringRef name;
  std::vector<llvm::StringRef> inputs;
  /// The last of `inputs` stands for any number.
  bool variadic;
  std::vector<AttributeSpec> attributes;
  /// The key of each region.
  std::vector<llvm::StringRef> bodies;
};

llvm::ArrayRef<OpSpec> getOpSpecs();
/// Null if no node has that op.
const OpSpec *findOpSpec(llvm::StringRef name);

} // namespace gcomp

#endif // GCOMP_IMPORT_JSON_OPTABLE_H
