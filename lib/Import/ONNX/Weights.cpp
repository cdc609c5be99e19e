//===- Weights.cpp - The data of stored tensors ---------------------------===//

#include "Weights.h"

#include "NarrowTypes.h"
#include "gcomp/Import/TensorFiles/Npy.h"
#include "gcomp/Support/Error.h"

#include <climits>
#include <cstring>

using namespace mlir;
using namespace gcomp::graph;
using llvm::Expected;

namespace gcomp::onnx {

/// A sparse tensor is made dense in memory, however short its file is.
constexpr int64_t maxSparseBytes = int64_t{1} << 28;

static Expected<HostTensor> view(RankedTensorType type, StringRef bytes,
                                 std::shared_ptr<const void> owner) {
  if (std::cmp_not_equal(bytes.size(), tensorBytes(type)))
    return makeError("is " + formatType(type) + ", which takes " +
                     Twine(tensorBytes(type)) + " bytes, but it holds " +
                     Twine(bytes.size()));
  return normalizeBooleans(
      HostTensor(type, {bytes.data(), bytes.size()}, std::move(owner)));
}

static Expected<HostTensor> loadExternal(RankedTensorType type,
                                         const StoredTensor &tensor,
                                         WeightFiles &files) {
  // Exporters write no file, or an empty one, for a tensor without elements.
  if (type.getNumElements() == 0)
    return view(type, "", nullptr);
  StringRef location;
  uint64_t offset = 0;
  uint64_t length = tensorBytes(type);
  for (const auto &[key, text] : tensor.external) {
    if (key == "location")
      location = text;
    if ((key == "offset" || key == "length") &&
        StringRef(text).getAsInteger(10, key == "offset" ? offset : length))
      return makeError("has '" + text + "' as the " + key +
                       " of its external data; expected a number of bytes");
  }
  // To ONNX Runtime, a length of 0 is one that was not given.
  if (length == 0)
    length = tensorBytes(type);
  Expected<MappedFile> file = files.open(location);
  if (!file)
    return makeError("has external data, but " + toString(file.takeError()));
  StringRef bytes = (*file)->getBuffer();
  if (offset > bytes.size() || length > bytes.size() - offset)
    return makeError("takes " + Twine(length) + " bytes from offset " +
                     Twine(offset) + " of '" + (*file)->getBufferIdentifier() +
                     "', which has " + Twine(bytes.size()) +
                     "; the file is cut off, so copy or download it again");
  return view(type, bytes.substr(offset, length), *file);
}

static Expected<HostTensor> densify(RankedTensorType type,
                                    const HostTensor &values,
                                    const HostTensor &indices) {
  if (tensorBytes(type) > maxSparseBytes)
    return makeError("is sparse, and would take more than " +
                     Twine(maxSparseBytes) + " bytes, which is the limit");
  // An index is one position, or one coordinate for each axis.
  Shape limits = {type.getNumElements()};
  if (indices.getShape().size() == 2)
    limits = Shape(type.getShape());
  if (!indices.getElementType().isSignlessInteger(64) ||
      indices.size() != values.size() * std::ssize(limits))
    return makeError("is sparse, and its indices " +
                     formatType(indices.getType()) + " do not fit its values " +
                     formatType(values.getType()));

  SmallVector<int64_t> positions(values.size(), 0);
  for (int64_t i = 0; i < indices.size(); ++i) {
    int64_t limit = limits[i % limits.size()];
    int64_t index = indices.getInt(i);
    if (index < 0 || index >= limit)
      return makeError("is sparse, and has the index " + Twine(index) +
                       " outside " + formatType(type));
    int64_t &position = positions[i / limits.size()];
    position = (position * limit) + index;
  }
  int64_t width = elementBytes(type.getElementType());
  return HostTensor::create(type, [&](MutableArrayRef<char> bytes) {
    for (auto [i, position] : llvm::enumerate(positions))
      std::memcpy(&bytes[position * width], &values.getBytes()[i * width],
                  width);
  });
}

static Expected<HostTensor> loadDense(RankedTensorType type,
                                      const StoredTensor &tensor,
                                      WeightFiles &files) {
  if (tensor.bytes)
    return view(type, *tensor.bytes, tensor.bytes);
  return loadExternal(type, tensor, files);
}

HostTensor unpackBits(RankedTensorType type, ArrayRef<char> bytes, int width,
                      bool isSigned) {
  auto byteAt = [&](int64_t i) -> uint32_t {
    return i < std::ssize(bytes) ? static_cast<uint8_t>(bytes[i]) : 0;
  };
  return HostTensor::create(type, [&](MutableArrayRef<char> elements) {
    for (int64_t bit = 0; char &element : elements) {
      int64_t i = bit / CHAR_BIT;
      uint32_t pair = byteAt(i) | (byteAt(i + 1) << CHAR_BIT);
      uint32_t code =
          (pair >> (bit % CHAR_BIT)) & llvm::maskTrailingOnes<uint32_t>(width);
      element =
          static_cast<char>(isSigned ? llvm::SignExtend32(code, width) : code);
      bit += width;
    }
  });
}

static Expected<HostTensor> loadPacked(RankedTensorType type,
                                       const NarrowType &narrow,
                                       const StoredTensor &tensor,
                                       WeightFiles &files) {
  int64_t size =
      llvm::divideCeilSigned(type.getNumElements() * narrow.width, CHAR_BIT);
  Expected<HostTensor> packed =
      loadDense(type.clone(Shape{size}), tensor, files);
  if (!packed)
    return packed;
  return unpackBits(type, packed->getBytes(), narrow.width, narrow.isSigned);
}

Expected<HostTensor> loadTensor(MLIRContext *context,
                                const StoredTensor &tensor,
                                WeightFiles &files) {
  Type element = getStoredType(context, tensor.dataType);
  if (!element)
    return makeError("has " + describeUnsupportedType(tensor.dataType));
  if (!isValidShape(tensor.shape))
    return makeError("has the shape " + formatShape(tensor.shape) +
                     "; sizes cannot be negative, and the limits are " +
                     Twine(maxRank) + " axes and " + Twine(maxElements) +
                     " elements");
  auto type = RankedTensorType::get(tensor.shape, element);
  if (!tensor.sparseValues) {
    const NarrowType *narrow = NarrowType::find(tensor.dataType);
    return narrow && narrow->width < CHAR_BIT
               ? loadPacked(type, *narrow, tensor, files)
               : loadDense(type, tensor, files);
  }

  Expected<HostTensor> values =
      loadTensor(context, *tensor.sparseValues, files);
  if (!values)
    return values;
  Expected<HostTensor> indices =
      loadTensor(context, *tensor.sparseIndices, files);
  if (!indices)
    return indices;
  return densify(type, *values, *indices);
}

} // namespace gcomp::onnx
