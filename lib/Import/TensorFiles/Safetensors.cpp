//===- Safetensors.cpp - The .safetensors format --------------------------===//
//
// A file is the length of a JSON header in 8 bytes, that header, and the data.
//
//===----------------------------------------------------------------------===//

#include "gcomp/Import/TensorFiles/Safetensors.h"

#include "gcomp/Import/TensorFiles/Npy.h"
#include "gcomp/Support/Error.h"
#include "gcomp/Support/Suggest.h"

#include "llvm/Support/Endian.h"

using llvm::Expected;
using llvm::StringRef;
using llvm::Twine;

namespace gcomp {

constexpr size_t lengthBytes = 8;
/// The format's own limit.
constexpr uint64_t maxHeaderBytes = 100'000'000;

static llvm::Error fail(const MappedFile &file, const Twine &reason) {
  return makeError("'" + file->getBufferIdentifier() + "' " + reason);
}

bool Safetensors::matches(StringRef bytes) {
  return bytes.size() > lengthBytes && bytes[lengthBytes] == '{' &&
         llvm::support::endian::read64le(bytes.data()) <= maxHeaderBytes;
}

Expected<Safetensors> Safetensors::open(mlir::MLIRContext *context,
                                        const MappedFile &file) {
  StringRef bytes = file->getBuffer();
  if (bytes.empty())
    return fail(file, "is empty; copy or write it again");
  if (!matches(bytes))
    return fail(file, "is not a .safetensors file; write it with "
                      "safetensors' save_file");
  uint64_t length = llvm::support::endian::read64le(bytes.data());
  bytes = bytes.drop_front(lengthBytes);
  if (length > bytes.size())
    return fail(file, "is cut off in its header; copy or write it again");
  auto header =
      json::Document::parseEmbedded(context, bytes.take_front(length));
  if (!header)
    return fail(file, "has a damaged header: " + toString(header.takeError()));

  Safetensors result;
  result.context = context;
  result.file = file;
  result.data = bytes.drop_front(length);
  result.header = std::move(*header);
  if (auto members = result.header->getRoot().getObject())
    for (const json::Member &member : *members)
      if (member.getKey() != "__metadata__")
        result.entries[member.getKey()] = &member.value;
  return result;
}

std::vector<StringRef> Safetensors::getKeys() const {
  std::vector<StringRef> keys(entries.keys().begin(), entries.keys().end());
  llvm::sort(keys);
  return keys;
}

static std::optional<graph::Shape> readInts(const json::Value *list) {
  auto elements = list ? list->getArray() : std::nullopt;
  if (!elements)
    return std::nullopt;
  graph::Shape values;
  for (const json::Value &element : *elements)
    values.push_back(element.getInt().value_or(-1));
  return values;
}

Expected<graph::HostTensor> Safetensors::read(StringRef key) const {
  const json::Value *entry = entries.lookup(key);
  if (!entry)
    return fail(file, "has no tensor '" + key + "'" + suggest(key, getKeys()));

  const json::Value *dtype = entry->find("dtype");
  std::optional<graph::Shape> shape = readInts(entry->find("shape"));
  graph::Shape span =
      readInts(entry->find("data_offsets")).value_or(graph::Shape());
  if (!dtype || !shape || !graph::isValidShape(*shape) || span.size() != 2 ||
      span[0] < 0 || span[1] < span[0])
    return fail(file,
                "has no valid dtype, shape and data_offsets for '" + key + "'");
  mlir::Type element =
      graph::parseElementType(context, dtype->getString().value_or("").lower());
  if (!element)
    return fail(file, "holds '" + key + "' as " + dtype->describe() +
                          ", which is not supported; convert it to F32");

  auto type = mlir::RankedTensorType::get(*shape, element);
  if (span[1] - span[0] != graph::tensorBytes(type))
    return fail(file, "gives '" + key + "' " + Twine(span[1] - span[0]) +
                          " bytes, but " + graph::formatType(type) + " takes " +
                          Twine(graph::tensorBytes(type)));
  if (span[1] > std::ssize(data))
    return fail(file, "is cut off: '" + key + "' ends at byte " +
                          Twine(span[1]) + " of the data, which has " +
                          Twine(data.size()) + "; copy or write it again");
  return normalizeBooleans(
      {type, {data.data() + span[0], data.data() + span[1]}, file});
}

} // namespace gcomp
