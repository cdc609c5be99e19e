//===- Syntax.h - A JSON graph with its names resolved ----------*- C++ -*-===//
//
// All that can be checked without knowing sizes has been: keys, the kinds of
// their values, counts of inputs, the spelling of types, and scopes.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_IMPORT_JSON_SYNTAX_H
#define GCOMP_LIB_IMPORT_JSON_SYNTAX_H

#include "gcomp/Import/JSON/OpTable.h"
#include "gcomp/Support/JSON.h"

#include "llvm/ADT/SmallVector.h"

namespace gcomp::json {

/// Numbers the values of one function, those in its bodies included.
using ValueId = int32_t;
/// Numbers the functions of the file.
using FunctionId = int32_t;
constexpr int32_t none = -1;

struct Body;

struct Node {
  const Value *source = nullptr;
  const OpSpec *spec = nullptr;
  /// `none` stands for a literal.
  llvm::SmallVector<ValueId, 2> inputs;
  /// The outputs are numbered consecutively.
  ValueId firstOutput = 0;
  int32_t outputCount = 0;
  /// What `callee` names. If both, the value is meant when it is a closure.
  ValueId calleeValue = none;
  FunctionId calleeFunction = none;
  std::vector<Body> bodies;
};

struct Parameter {
  llvm::StringRef name;
  const Value *type = nullptr;
  ValueId id = none;
};

struct Result {
  llvm::StringRef name;
  ValueId id = none;
  /// The input whose buffer it shares. A function's inputs are its first ids.
  ValueId state = none;
  /// Strings and integers.
  llvm::ArrayRef<Value> labels = {};
};

struct Body {
  const Value *source = nullptr;
  std::vector<Parameter> inputs;
  std::vector<Node> nodes;
  std::vector<Result> outputs;
};

struct Function {
  llvm::StringRef name;
  bool isEntry = false;
  Body body;
  /// By ValueId.
  std::vector<llvm::StringRef> valueNames;
};

struct Syntax {
  std::unique_ptr<Document> document;
  std::vector<Function> functions;
  FunctionId main = none;
};

/// Gives nothing after reporting an error.
std::optional<Syntax> readSyntax(mlir::MLIRContext *context,
                                 std::unique_ptr<Document> document);

/// An object's value for `key`; null if it is absent or JSON's null.
const Value *findKey(const Value &object, llvm::StringRef key);
/// The list or the string under `key`; empty if there is none.
llvm::ArrayRef<Value> listAt(const Value &object, llvm::StringRef key);
llvm::StringRef stringAt(const Value &object, llvm::StringRef key);
/// The numbers or sizes in the `value` of an attribute.
llvm::ArrayRef<Value> getEntries(const AttributeSpec &spec, const Value &value);

/// Visits `node`, then every node in its bodies.
void walk(const Node &node, llvm::function_ref<void(const Node &)> visit);

} // namespace gcomp::json

#endif // GCOMP_LIB_IMPORT_JSON_SYNTAX_H
