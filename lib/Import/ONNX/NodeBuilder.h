//===- NodeBuilder.h - What converts one ONNX node --------------*- C++ -*-===//

#ifndef GCOMP_LIB_IMPORT_ONNX_NODEBUILDER_H
#define GCOMP_LIB_IMPORT_ONNX_NODEBUILDER_H

#include "Model.h"
#include "gcomp/Dialect/Graph/GraphBuilder.h"

namespace gcomp::onnx {

class GraphImporter;
struct Scope;

using Values = llvm::SmallVector<mlir::Value>;

/// The most elements in a list or table that is made or read at import time,
/// such as the sizes of a Split. It bounds what a hostile file can allocate.
constexpr int64_t maxListSize = int64_t{1} << 22;

/// Where a size varies, these would give its bound. A converter reads
/// sizesOf(), or asks its NodeBuilder for a size that has to be fixed.
void shapeOf(mlir::Value) = delete;
void countOf(mlir::Value) = delete;

inline graph::Size sizeOf(mlir::Value x, int64_t axis) {
  return graph::sizesOf(x)[graph::resolveAxis(axis, graph::rankOf(x))];
}
/// The number of elements.
inline graph::Size totalOf(mlir::Value x) {
  return graph::productOf(graph::sizesOf(x));
}

/// A GraphBuilder that also gives a node's inputs and attributes, and takes its
/// outputs.
///
/// Failure is sticky here as well: an accessor that finds something wrong
/// reports it and gives a harmless value. The `expect` functions are false
/// after any failure, so one of them, or failed(), must come before a shape or
/// a list is indexed.
class NodeBuilder : public graph::GraphBuilder {
public:
  using Size = graph::Size;
  using SizeList = graph::SizeList;
  using StringRef = llvm::StringRef;
  using Twine = llvm::Twine;

  NodeBuilder(const mlir::OpBuilder &position, GraphImporter &importer,
              const Scope &scope, const Node &node);

  const Node &getNode() const { return node; }
  const Scope &getScope() const { return scope; }
  GraphImporter &getImporter() const { return importer; }
  int64_t opset() const;

  // Errors.

  void fail(const Twine &message);
  /// Marks a failure that has been reported already.
  void fail();
  bool failed() const { return refused || GraphBuilder::failed(); }
  /// Reports "expects <what>" unless `holds`.
  bool expect(bool holds, const Twine &what);
  /// The same for a rule about shapes, as are expectRank() and expectShape().
  bool expectFit(bool holds, const Twine &what);
  /// Whether it failed first because the operands break such a rule, or that of
  /// a graph op.
  bool isMisfit() const {
    return misfit || (!refused && GraphBuilder::failed());
  }
  bool expectRank(Value x, const Twine &what, int64_t lowest, int64_t highest);
  bool expectRank(Value x, const Twine &what, int64_t rank) {
    return expectRank(x, what, rank, rank);
  }
  /// Sizes that may fit are accepted, and checked at run time, here and below.
  bool expectShape(Value x, const Twine &what, const SizeList &shape);
  bool expectEqual(const SizeList &a, const SizeList &b, const Twine &what);
  bool expectAtMost(const Size &a, const Size &b, const Twine &what);
  /// Gives `GCOMP_ERROR_SIZE` at run time unless the scalar `holds`.
  void checkSizes(Value holds, const Twine &what);
  bool expectFloats(Value x);
  /// That there are `count` values, from `lowest` to the size limit.
  bool expectList(const SizeList &values, const Twine &what, int64_t count,
                  int64_t lowest);
  /// `axis` counted from the front, which must be one of `rank` axes.
  int64_t checkAxis(int64_t axis, int64_t rank);
  /// The same for distinct axes, in their order.
  graph::Shape checkAxes(Ints axes, int64_t rank);

  // Inputs and outputs.

  std::string describeInput(size_t i) const;
  size_t inputCount() const { return operands.size(); }
  bool has(size_t i) const { return i < operands.size() && operands[i]; }
  /// An input that must be present, and a tensor.
  Value input(size_t i);
  /// A tensor, or null if the input is omitted.
  Value optionalInput(size_t i) { return has(i) ? input(i) : Value(); }
  /// An input that must be present, and may be a sequence or an optional.
  Value anyInput(size_t i);
  /// The tensors from input `first` on.
  Values inputs(size_t first = 0);
  /// An input of one element, as a scalar.
  Value scalarInput(size_t i);
  /// An input of integers, as i64.
  Value indexInput(size_t i);
  /// All inputs, unchecked; null where one is omitted.
  llvm::ArrayRef<Value> getOperands() const { return operands; }
  void setOperands(llvm::ArrayRef<Value> values) { operands.assign(values); }
  /// Makes f16 and bf16 inputs f32 from here on. If the first input was one of
  /// them, yield() rounds f32 outputs back to its type.
  void widen();

  size_t outputCount() const { return node.outputs.size(); }
  /// Whether anything reads output `i`.
  bool wants(size_t i) const;
  /// Sets the outputs; those that are not wanted may be null or left off.
  void yield(llvm::ArrayRef<Value> values);
  llvm::ArrayRef<Value> getResults() const { return results; }
  /// Finishes the outputs: shape arithmetic is folded, and --bound applies.
  void settleResults();

  // Values that are needed at compile time.

  std::optional<graph::HostTensor> evaluate(Value value);
  /// `value` as a constant if it can be computed now, and else `value`.
  Value fold(Value value);
  /// An input that decides a shape or an axis; an error unless it is known.
  std::optional<graph::HostTensor> knownInput(size_t i);
  graph::Shape knownInts(size_t i);
  int64_t knownInt(size_t i);
  llvm::SmallVector<double> knownFloats(size_t i);
  /// A list that older opsets have as the attribute `name`, and newer ones as
  /// input `i`; nothing if the node has neither.
  std::optional<graph::Shape> knownIntsOrAttr(size_t i, StringRef name);
  /// Reports that `what`, which is `value`, is only known at run time.
  void failAsUnknown(Value value, const Twine &what);

  // Sizes. In messages, `what` stands for the value that decides one.

  /// The size of an axis that the op cannot let vary; an error if it does.
  int64_t fixedSize(Value x, int64_t axis);
  /// The same for the axes from `first` on, and for all elements.
  graph::Shape fixedShape(Value x, int64_t first = 0);
  int64_t fixedCount(Value x) { return graph::product(fixedShape(x)); }
  /// `size` as a scalar.
  Value number(const Size &size, mlir::Type element);
  /// The scalar at a row-major position.
  Value elementAt(Value list, int64_t position);
  /// An element of `x`, if it follows from constants and sizes.
  std::optional<Size> findSize(Value x, int64_t position = 0);
  /// The one element of `count`, or 0 if it is negative. If it follows from
  /// data it gets a name, and needs a `bound`, one that can be found, or a
  /// flag.
  Size toSize(Value count, const Twine &what,
              std::optional<int64_t> bound = {});
  /// The same for an input of integers. Only known ones may be negative.
  graph::Sizes sizesInput(size_t i, std::optional<int64_t> bound = {});
  Size sizeInput(size_t i, std::optional<int64_t> bound = {});
  /// A name for the `i64[]` count. Counts of one `mask` share theirs.
  Size nameSize(Value count, int64_t lowest, int64_t highest, Value mask = {});
  /// Fails if a loop is looking for fixed shapes; see SizeNames::keepsFixed.
  bool mayVary(Value cause, const Twine &what);
  /// What --bound allows for a size that has no bound of its own.
  int64_t askForBound(Value cause, const Twine &what);

  // Attributes. One without a fallback is required.

  /// Follows a reference to the attributes of the enclosing function's call.
  const Attribute *findAttr(StringRef name) const;
  bool hasAttr(StringRef name) const { return findAttr(name) != nullptr; }
  int64_t intAttr(StringRef name, std::optional<int64_t> fallback = {});
  bool boolAttr(StringRef name, bool fallback = false) {
    return intAttr(name, fallback) != 0;
  }
  double floatAttr(StringRef name, std::optional<double> fallback = {});
  StringRef stringAttr(StringRef name);
  /// One of `choices`; the first by default.
  StringRef choiceAttr(StringRef name, llvm::ArrayRef<StringRef> choices);
  /// Lists are empty by default.
  graph::Shape intsAttr(StringRef name, Ints fallback = {});
  llvm::ArrayRef<double> floatsAttr(StringRef name);
  llvm::ArrayRef<std::string> stringsAttr(StringRef name);
  /// The element type that an ONNX data type names.
  mlir::Type typeAttr(StringRef name, mlir::Type fallback = {});
  std::optional<graph::HostTensor> tensorAttr(StringRef name);
  const Graph *graphAttr(StringRef name);

private:
  const Attribute *getAttrOfKind(StringRef name, Attribute::Kind kind,
                                 StringRef expected, bool required);

  GraphImporter &importer;
  const Scope &scope;
  const Node &node;
  /// Null where an input is omitted.
  Values operands, results;
  mlir::Type narrowType;
  bool refused = false, misfit = false;
};

/// The type of `value` for a message, with sequences and optionals by name.
std::string describe(mlir::Value value);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_NODEBUILDER_H
