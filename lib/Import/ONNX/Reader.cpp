//===- Reader.cpp - From protobuf messages to a Model ---------------------===//

#include "Reader.h"

#include "Messages.pb.h"
#include "NodeOrder.h"
#include "OpTable.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <climits>
#include <cstring>

using llvm::StringRef;
namespace protobuf = google::protobuf;

namespace gcomp::onnx {

/// The low `width` bytes of each of `values`.
template <typename T>
static std::string pack(const protobuf::RepeatedField<T> &values,
                        size_t width = sizeof(T)) {
  std::string bytes(values.size() * width, '\0');
  for (int i = 0; i < values.size(); ++i)
    std::memcpy(&bytes[i * width], &values[i], width);
  return bytes;
}

/// The low six bits of each of `values`, as raw data holds them.
static std::string packSixBits(const protobuf::RepeatedField<int32_t> &values) {
  constexpr unsigned width = 6;
  std::string bytes;
  uint32_t pending = 0;
  unsigned held = 0;
  for (int32_t value : values) {
    pending |= (value & llvm::maskTrailingOnes<uint32_t>(width)) << held;
    for (held += width; held >= CHAR_BIT; held -= CHAR_BIT) {
      bytes.push_back(static_cast<char>(pending));
      pending >>= CHAR_BIT;
    }
  }
  if (held > 0)
    bytes.push_back(static_cast<char>(pending));
  return bytes;
}

static std::string takeBytes(proto::Tensor &tensor) {
  if (!tensor.raw_data().empty())
    return std::move(*tensor.mutable_raw_data());
  switch (static_cast<DataType>(tensor.data_type())) {
  case DataType::Float:
    return pack(tensor.float_data());
  case DataType::Double:
    return pack(tensor.double_data());
  case DataType::Int64:
    return pack(tensor.int64_data());
  case DataType::UInt64:
    return pack(tensor.uint64_data());
  case DataType::UInt32:
    return pack(tensor.uint64_data(), 4);
  case DataType::Int32:
    return pack(tensor.int32_data());
  case DataType::Int16:
  case DataType::UInt16:
  case DataType::Float16:
  case DataType::BFloat16:
    return pack(tensor.int32_data(), 2);
  case DataType::Float6E2M3:
  case DataType::Float6E3M2:
    return packSixBits(tensor.int32_data());
  default:
    return pack(tensor.int32_data(), 1);
  }
}

static StoredTensor readTensor(proto::Tensor &message) {
  StoredTensor tensor;
  tensor.name = message.name();
  tensor.dataType = message.data_type();
  tensor.shape.assign(message.dims().begin(), message.dims().end());
  if (message.data_location() != proto::Tensor::EXTERNAL)
    tensor.bytes = std::make_shared<std::string>(takeBytes(message));
  tensor.strings.assign(message.string_data().begin(),
                        message.string_data().end());
  for (const proto::Tensor::Entry &entry : message.external_data())
    tensor.external[entry.key()] = entry.value();
  return tensor;
}

static StoredTensor readTensor(proto::SparseTensor &message) {
  StoredTensor tensor;
  tensor.name = message.values().name();
  tensor.dataType = message.values().data_type();
  tensor.shape.assign(message.dims().begin(), message.dims().end());
  tensor.sparseValues =
      std::make_shared<StoredTensor>(readTensor(*message.mutable_values()));
  tensor.sparseIndices =
      std::make_shared<StoredTensor>(readTensor(*message.mutable_indices()));
  return tensor;
}

static StringRef getContainer(const proto::Type &type) {
  if (type.has_sequence_type())
    return "a sequence";
  if (type.has_optional_type())
    return "an optional";
  if (type.has_map_type())
    return "a map";
  if (type.has_sparse_tensor_type())
    return "a sparse tensor";
  return type.has_opaque_type() ? "an opaque value" : "";
}

static ValueInfo readValueInfo(const proto::ValueInfo &message) {
  const proto::Type::TensorType &type = message.type().tensor_type();
  ValueInfo info{message.name(), getContainer(message.type()), type.elem_type(),
                 std::nullopt};
  if (!type.has_shape())
    return info;
  info.shape.emplace();
  for (const proto::Type::Dimension &dim : type.shape().dim()) {
    // Some exporters write every unknown size as -1, or name it `?`.
    if (dim.has_dim_value())
      info.shape->push_back({std::max<int64_t>(dim.dim_value(), -1), ""});
    else
      info.shape->push_back(
          {-1, dim.dim_param() == "?" ? "" : dim.dim_param()});
  }
  return info;
}

static Graph readGraph(proto::Graph &message);

/// Files of the first IR version leave the kind to the field that is set.
static proto::Attribute::Kind getKind(const proto::Attribute &message) {
  using Message = proto::Attribute;
  if (message.type() != Message::UNDEFINED)
    return message.type();
  for (auto [isSet, kind] : {std::pair{message.has_f(), Message::FLOAT},
                             {message.has_i(), Message::INT},
                             {message.has_s(), Message::STRING},
                             {message.has_t(), Message::TENSOR},
                             {message.has_g(), Message::GRAPH},
                             {message.floats_size() > 0, Message::FLOATS},
                             {message.strings_size() > 0, Message::STRINGS}})
    if (isSet)
      return kind;
  return Message::INTS;
}

static Attribute readAttribute(proto::Attribute &message) {
  Attribute attribute;
  attribute.name = message.name();
  attribute.reference = message.ref_attr_name();
  switch (getKind(message)) {
  case proto::Attribute::INT:
    message.add_ints(message.i());
    [[fallthrough]];
  case proto::Attribute::INTS:
    attribute.kind = Attribute::Kind::Ints;
    attribute.ints.assign(message.ints().begin(), message.ints().end());
    break;
  case proto::Attribute::FLOAT:
    message.add_floats(message.f());
    [[fallthrough]];
  case proto::Attribute::FLOATS:
    attribute.kind = Attribute::Kind::Floats;
    attribute.floats.assign(message.floats().begin(), message.floats().end());
    break;
  case proto::Attribute::STRING:
    message.add_strings(message.s());
    [[fallthrough]];
  case proto::Attribute::STRINGS:
    attribute.kind = Attribute::Kind::Strings;
    attribute.strings.assign(message.strings().begin(),
                             message.strings().end());
    break;
  case proto::Attribute::TENSOR:
  case proto::Attribute::SPARSE_TENSOR:
    attribute.kind = Attribute::Kind::Tensor;
    attribute.tensor = std::make_shared<StoredTensor>(
        message.has_sparse_tensor()
            ? readTensor(*message.mutable_sparse_tensor())
            : readTensor(*message.mutable_t()));
    break;
  case proto::Attribute::GRAPH:
    attribute.kind = Attribute::Kind::Graph;
    attribute.graph = std::make_shared<Graph>(readGraph(*message.mutable_g()));
    break;
  default:
    break;
  }
  return attribute;
}

static bool isDefaultDomain(StringRef domain) {
  return domain.empty() || domain == "ai.onnx";
}

static std::string qualify(const std::string &domain, const std::string &name,
                           const std::string &overload) {
  return (isDefaultDomain(domain) ? "" : domain + ".") + name +
         (overload.empty() ? "" : ":" + overload);
}

/// The path of the PyTorch module that a node comes from, or nothing. The
/// exporter only numbers its nodes, and notes the modules around each in a list
/// like `['', 'layer3', 'layer3.conv1', 'conv2d']`.
static StringRef findModule(const proto::Node &message) {
  for (const proto::Tensor::Entry &entry : message.metadata_props()) {
    auto [modules, op] = StringRef(entry.value()).rsplit("', '");
    if (entry.key() == "pkg.torch.onnx.name_scopes" && !op.empty())
      return modules.rsplit('\'').second;
  }
  return {};
}

static std::vector<Node>
readNodes(protobuf::RepeatedPtrField<proto::Node> &messages) {
  std::vector<Node> nodes;
  nodes.reserve(messages.size());
  for (proto::Node &message : messages) {
    Node &node = nodes.emplace_back();
    node.op = qualify(message.domain(), message.op_type(), message.overload());
    node.inputs.assign(message.input().begin(), message.input().end());
    node.outputs.assign(message.output().begin(), message.output().end());
    node.name = message.name();
    for (const std::string &output : node.outputs)
      if (node.name.empty())
        node.name = output;
    if (StringRef module = findModule(message); !module.empty())
      node.name = (module + "/" + node.name).str();
    for (proto::Attribute &entry : *message.mutable_attribute())
      node.attributes.push_back(readAttribute(entry));
  }
  return nodes;
}

static Graph readGraph(proto::Graph &message) {
  Graph graph;
  for (const proto::ValueInfo &input : message.input())
    graph.inputs.push_back(readValueInfo(input));
  for (const proto::ValueInfo &output : message.output())
    graph.outputs.push_back(readValueInfo(output));
  for (proto::Tensor &tensor : *message.mutable_initializer())
    graph.initializers.push_back(readTensor(tensor));
  for (proto::SparseTensor &tensor : *message.mutable_sparse_initializer())
    graph.initializers.push_back(readTensor(tensor));
  graph.nodes = readNodes(*message.mutable_node());
  return graph;
}

/// Of several imports of the default domain, the highest counts.
static int64_t
readOpset(const protobuf::RepeatedPtrField<proto::OperatorSet> &imports,
          int64_t fallback) {
  std::optional<int64_t> highest;
  for (const proto::OperatorSet &entry : imports)
    if (isDefaultDomain(entry.domain()))
      highest = std::max(entry.version(), highest.value_or(entry.version()));
  return highest.value_or(fallback);
}

static Function readFunction(proto::Function &message, int64_t modelOpset) {
  Function function;
  function.opset = readOpset(message.opset_import(), modelOpset);
  for (const std::string &name : message.input())
    function.body.inputs.emplace_back().name = name;
  for (const std::string &name : message.output())
    function.body.outputs.emplace_back().name = name;
  for (proto::Attribute &attribute : *message.mutable_attribute_proto())
    function.defaults.push_back(readAttribute(attribute));
  function.body.nodes = readNodes(*message.mutable_node());
  return function;
}

static bool usesDomain(const protobuf::RepeatedPtrField<proto::Node> &nodes,
                       StringRef domain) {
  return llvm::any_of(nodes, [&](const proto::Node &node) {
    return node.domain() == domain ||
           llvm::any_of(node.attribute(), [&](const proto::Attribute &entry) {
             return usesDomain(entry.g().node(), domain);
           });
  });
}

/// Exporters list domains of which the model has no op.
static bool usesDomain(const proto::Model &model, StringRef domain) {
  return usesDomain(model.graph().node(), domain) ||
         llvm::any_of(model.functions(), [&](const proto::Function &function) {
           return usesDomain(function.node(), domain);
         });
}

std::optional<Model> readMessage(proto::Model &message, mlir::Location file) {
  // Before this version of the format there was one opset, and no list.
  constexpr int64_t firstVersionWithOpsets = 3;
  bool listsOpsets = message.ir_version() >= firstVersionWithOpsets;
  if (!message.has_graph() || (listsOpsets && message.opset_import().empty())) {
    mlir::emitError(file) << "the file has no "
                          << (message.has_graph() ? "opset" : "graph")
                          << ", so it is cut off or is not an ONNX model; "
                             "export, copy or download it again";
    return std::nullopt;
  }
  for (const proto::OperatorSet &entry : message.opset_import())
    if (entry.domain() == "ai.onnx.ml" &&
        entry.version() > newestClassicalOpset &&
        usesDomain(message, entry.domain())) {
      mlir::emitError(file)
          << "gcomp reads ai.onnx.ml up to opset " << newestClassicalOpset
          << ", and the model has " << entry.version();
      return std::nullopt;
    }
  Model model;
  model.opset = readOpset(message.opset_import(), listsOpsets ? 0 : 1);
  model.graph = readGraph(*message.mutable_graph());
  for (proto::Function &function : *message.mutable_functions()) {
    std::string op =
        qualify(function.domain(), function.name(), function.overload());
    if (!model.functions.try_emplace(op, readFunction(function, model.opset))
             .second) {
      mlir::emitError(file) << "the function '" << op << "' is defined twice";
      return std::nullopt;
    }
  }
  orderNodes(model);
  return model;
}

/// How many entries the lists of messages and strings in `bytes` have, before
/// any is allocated. It stops where the parser will find a fault.
static int64_t countListEntries(StringRef bytes,
                                const protobuf::Descriptor &type, int depth) {
  using Wire = protobuf::internal::WireFormatLite;
  protobuf::io::CodedInputStream input(bytes.bytes_begin(),
                                       static_cast<int>(bytes.size()));
  int64_t count = 0;
  for (uint32_t tag = input.ReadTag(); tag != 0 && count <= maxListEntries;
       tag = input.ReadTag()) {
    const protobuf::FieldDescriptor *field =
        type.FindFieldByNumber(Wire::GetTagFieldNumber(tag));
    count += !field ||
             (field->is_repeated() &&
              Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED);
    if (!field || !field->message_type() ||
        Wire::GetTagWireType(tag) != Wire::WIRETYPE_LENGTH_DELIMITED) {
      if (!Wire::SkipField(&input, tag))
        break;
      continue;
    }
    int size = 0;
    if (depth == 0 || !input.ReadVarintSizeAsInt(&size))
      break;
    count += countListEntries(bytes.substr(input.CurrentPosition(), size),
                              *field->message_type(), depth - 1);
    if (!input.Skip(size))
      break;
  }
  return count;
}

std::optional<Model> readBinary(StringRef bytes, mlir::Location file) {
  auto refuse = [&](const llvm::Twine &message) {
    mlir::emitError(file, message);
    return std::nullopt;
  };
  if (bytes.size() > static_cast<size_t>(std::numeric_limits<int>::max()))
    return refuse("an ONNX file holds less than 2 GiB; save the model with its "
                  "weights as external data");
  int depth = protobuf::io::CodedInputStream::GetDefaultRecursionLimit();
  if (countListEntries(bytes, *proto::Model::descriptor(), depth) >
      maxListEntries)
    return refuse("the model has more than " + llvm::Twine(maxListEntries) +
                  " nodes, values and attributes, which is the limit");

  // Names that are not UTF-8 would be logged, and are harmless.
  protobuf::LogSilencer silencer;
  proto::Model message;
  if (!message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
    return refuse("the file is cut off, damaged, or not an ONNX model, or its "
                  "subgraphs nest more than " +
                  llvm::Twine((depth / 3) - 2) +
                  " deep; export, copy or download it again");
  return readMessage(message, file);
}

} // namespace gcomp::onnx
