//===- Model.h - An ONNX model as plain data --------------------*- C++ -*-===//
//
// What the importer works on, so that only the reader sees protobuf.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_IMPORT_ONNX_MODEL_H
#define GCOMP_LIB_IMPORT_ONNX_MODEL_H

#include "gcomp/Import/Importer.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

namespace gcomp::onnx {

/// The values of ONNX's `TensorProto.DataType` that the importer names.
enum class DataType : uint8_t {
  Float = 1,
  UInt8,
  Int8,
  UInt16,
  Int16,
  Int32,
  Int64,
  String,
  Bool,
  Float16,
  Double,
  UInt32,
  UInt64,
  BFloat16 = 16,
  Float8E4M3FN,
  Float8E4M3FNUZ,
  Float8E5M2,
  Float8E5M2FNUZ,
  UInt4,
  Int4,
  Float4E2M1,
  Float8E8M0,
  UInt2,
  Int2,
  Float6E2M3,
  Float6E3M2,
};

/// The element type for an ONNX data type; null if gcomp has none.
mlir::Type getElementType(mlir::MLIRContext *context, int64_t dataType);
/// Why `dataType` has no element type, to follow "has" or "asks for".
std::string describeUnsupportedType(int64_t dataType);

/// A stored tensor. Nothing about it is checked until a live node needs it.
struct StoredTensor {
  std::string name;
  int64_t dataType = 0;
  graph::Shape shape;
  /// Little-endian elements, packed if they are under a byte; null when they
  /// are external or sparse.
  std::shared_ptr<const std::string> bytes;
  std::vector<std::string> strings;
  /// The keys `location`, `offset` and `length` of external data.
  std::map<std::string, std::string> external;
  /// Both set for a sparse tensor.
  std::shared_ptr<const StoredTensor> sparseValues, sparseIndices;
};

/// A declared input or output of a graph.
struct ValueInfo {
  std::string name;
  /// "a sequence" and the like; empty for a tensor.
  llvm::StringRef container;
  int64_t dataType = 0;
  std::optional<std::vector<ModelSummary::Dim>> shape;
};

struct Graph;

struct Attribute {
  /// A single value is a list of one.
  enum class Kind : uint8_t { Other, Ints, Floats, Strings, Tensor, Graph };

  std::string name;
  /// Inside a function: the attribute of the call that gives the value.
  std::string reference;
  Kind kind = Kind::Other;
  std::vector<int64_t> ints;
  std::vector<double> floats;
  std::vector<std::string> strings;
  std::shared_ptr<const StoredTensor> tensor;
  std::shared_ptr<Graph> graph;
};

struct Node {
  /// The name in the file, or else that of the first output.
  std::string name;
  /// The op type, behind its domain unless that is the default one, and before
  /// its overload if it has one: `Conv`, `com.example.Block:v2`.
  std::string op;
  /// An empty name stands for an omitted value.
  std::vector<std::string> inputs, outputs;
  std::vector<Attribute> attributes;
  /// The outer values that the subgraphs in the attributes read.
  std::vector<std::string> captures;
  /// A value that it reads, but that is computed from its outputs; else empty.
  std::string cycle;
};

struct Graph {
  std::vector<ValueInfo> inputs, outputs;
  std::vector<StoredTensor> initializers;
  std::vector<Node> nodes;
};

struct Function {
  Graph body;
  std::vector<Attribute> defaults;
  int64_t opset = 0;
};

struct Model {
  Graph graph;
  /// The version of the default domain; 0 if the model does not import it.
  int64_t opset = 0;
  /// By the `op` of the nodes that call them.
  llvm::StringMap<Function> functions;
};

/// The part of a graph that some of its values depend on.
struct LivePart {
  LivePart(const Graph &graph, llvm::ArrayRef<std::string> roots);

  /// In the graph's order.
  std::vector<const Node *> nodes;
  /// The roots, and every value that those nodes read.
  llvm::StringSet<> values;
};

std::vector<std::string> getOutputNames(const Graph &graph);
/// The values that `graph` reads without defining them, in order of first use.
std::vector<std::string> findCaptures(const Graph &graph);

} // namespace gcomp::onnx

#endif // GCOMP_LIB_IMPORT_ONNX_MODEL_H
