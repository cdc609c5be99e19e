//===- Npy.cpp - NumPy's file format --------------------------------------===//

#include "gcomp/Import/TensorFiles/Npy.h"

#include "gcomp/Support/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/EndianStream.h"

#include <algorithm>
#include <cstring>

using namespace llvm;
using gcomp::graph::HostTensor;
using gcomp::graph::Shape;

namespace gcomp {
namespace {

constexpr StringLiteral magic = "\x93NUMPY";

struct ElementCode {
  StringLiteral code, element;
};
constexpr std::array<ElementCode, 13> elementCodes = {{{"f2", "f16"},
                                                       {"V2", "bf16"},
                                                       {"f4", "f32"},
                                                       {"f8", "f64"},
                                                       {"i1", "i8"},
                                                       {"i2", "i16"},
                                                       {"i4", "i32"},
                                                       {"i8", "i64"},
                                                       {"u1", "u8"},
                                                       {"u2", "u16"},
                                                       {"u4", "u32"},
                                                       {"u8", "u64"},
                                                       {"b1", "bool"}}};

struct Header {
  StringRef descr;
  bool fortranOrder = false;
  Shape shape;
};

/// Reads a header, which is a Python dictionary with three keys.
class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : rest(text) {}

  std::optional<Header> parse();

private:
  bool take(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }
  bool takeString(StringRef &string);
  bool takeShape(Shape &shape);

  StringRef rest;
};

} // namespace

bool HeaderParser::takeString(StringRef &string) {
  for (StringRef quote : {"'", "\""}) {
    if (take(quote)) {
      std::tie(string, rest) = rest.split(quote);
      return true;
    }
  }
  return false;
}

bool HeaderParser::takeShape(Shape &shape) {
  if (!take("("))
    return false;
  while (!take(")")) {
    if (rest.consumeInteger(10, shape.emplace_back()) ||
        std::ssize(shape) > 2 * graph::maxRank)
      return false;
    take("L"); // Python 2's long integers.
    if (!take(","))
      return take(")");
  }
  return true;
}

std::optional<Header> HeaderParser::parse() {
  Header header;
  SmallVector<StringRef, 3> keys;
  if (!take("{"))
    return std::nullopt;
  while (!take("}")) {
    StringRef key;
    if (!takeString(key) || !take(":") || is_contained(keys, key))
      return std::nullopt;
    keys.push_back(key);
    bool understood = false;
    if (key == "descr" && take("["))
      return Header{"a structured type", false, {}};
    if (key == "descr") {
      understood = takeString(header.descr);
    } else if (key == "shape") {
      understood = takeShape(header.shape);
    } else if (key == "fortran_order") {
      header.fortranOrder = take("True");
      understood = header.fortranOrder || take("False");
    }
    if (!understood)
      return std::nullopt;
    take(",");
  }
  return keys.size() == 3 ? std::optional(header) : std::nullopt;
}

/// A row-major, little-endian copy of `data`.
static HostTensor rearrange(mlir::RankedTensorType type, StringRef data,
                            bool fortranOrder, bool bigEndian) {
  int64_t width = graph::elementBytes(type.getElementType());
  Shape sizes =
      fortranOrder ? Shape(type.getShape()) : Shape{type.getNumElements()};
  Shape strides = graph::rowMajorStrides(Shape(reverse(sizes)));
  std::ranges::reverse(strides);
  return HostTensor::create(type, [&](MutableArrayRef<char> bytes) {
    Shape index(sizes.size(), 0);
    int64_t source = 0;
    for (char *out = bytes.begin(); out != bytes.end(); out += width) {
      std::memcpy(out, data.data() + (source * width), width);
      if (bigEndian)
        std::reverse(out, out + width);
      for (size_t axis = sizes.size(); axis-- > 0;) {
        source += strides[axis];
        if (++index[axis] < sizes[axis])
          break;
        source -= strides[axis] * std::exchange(index[axis], 0);
      }
    }
  });
}

HostTensor normalizeBooleans(const HostTensor &tensor) {
  if (!graph::isBool(tensor.getElementType()) ||
      all_of(tensor.getBytes(), [](char byte) { return (byte & ~1) == 0; }))
    return tensor;
  return HostTensor::create(tensor.getType(), [&](MutableArrayRef<char> bytes) {
    for (auto [i, byte] : enumerate(bytes))
      byte = tensor.getBits(static_cast<int64_t>(i)) != 0 ? 1 : 0;
  });
}

bool isNpy(StringRef bytes) { return bytes.starts_with(magic); }

Expected<HostTensor> readNpy(mlir::MLIRContext *context,
                             const MappedFile &file) {
  auto fail = [&](const Twine &reason) {
    return makeError("'" + file->getBufferIdentifier() + "' " + reason);
  };
  constexpr StringLiteral cure = "; copy or write it again";
  StringRef bytes = file->getBuffer();
  if (bytes.empty())
    return fail("is empty" + cure);
  if (bytes.starts_with("PK\3\4"))
    return fail("is a zip archive, such as an .npz or .pt file; save the one "
                "array with numpy.save");
  if (!bytes.consume_front(magic))
    return fail("is not an .npy file; write it with numpy.save");
  if (bytes.size() < 6)
    return fail("is cut off in its header" + cure);
  int version = bytes.bytes_begin()[0];
  if (version < 1 || version > 3)
    return fail("has version " + Twine(version) +
                " of the .npy format; expected 1, 2 or 3");
  size_t length = version == 1 ? support::endian::read16le(bytes.data() + 2)
                               : support::endian::read32le(bytes.data() + 2);
  bytes = bytes.drop_front(version == 1 ? 4 : 6);
  if (length > bytes.size())
    return fail("is cut off in its header" + cure);
  std::optional<Header> header = HeaderParser(bytes.take_front(length)).parse();
  if (!header)
    return fail("has a damaged .npy header" + cure);

  StringRef code = header->descr.ltrim("<>|=");
  const auto *known = find_if(
      elementCodes, [&](const ElementCode &row) { return row.code == code; });
  if (known == elementCodes.end())
    return fail("holds elements of '" + header->descr.take_front(40) +
                "'; expected floats, integers or booleans, so convert it with "
                "astype()");
  if (!graph::isValidShape(header->shape))
    return fail("has the shape " + graph::formatShape(header->shape) +
                "; the limits are " + Twine(graph::maxRank) + " axes and " +
                Twine(graph::maxElements) + " elements");
  auto type = mlir::RankedTensorType::get(
      header->shape, graph::parseElementType(context, known->element));
  StringRef data = bytes.drop_front(length);
  int64_t expected = graph::tensorBytes(type);
  if (std::ssize(data) != expected)
    return fail(
        (std::ssize(data) < expected ? "is cut off: " : "is too long: ") +
        graph::formatType(type) + " takes " + Twine(expected) +
        " bytes, found " + Twine(data.size()) + cure);

  bool bigEndian = header->descr.starts_with(">");
  if (bigEndian || header->fortranOrder)
    return normalizeBooleans(
        rearrange(type, data, header->fortranOrder, bigEndian));
  return normalizeBooleans({type, {data.data(), data.size()}, file});
}

Expected<HostTensor> readNpy(mlir::MLIRContext *context, StringRef path) {
  Expected<MappedFile> file = mapFile(path);
  if (!file)
    return file.takeError();
  return readNpy(context, *file);
}

void writeNpy(const HostTensor &tensor, raw_ostream &os) {
  constexpr size_t prefixBytes = 10;
  constexpr size_t dataAlignment = 64;
  std::string element = graph::formatType(tensor.getElementType());
  StringRef code = find_if(elementCodes, [&](const ElementCode &row) {
                     return row.element == element;
                   })->code;
  std::string header = ("{'descr': '" + Twine(code.ends_with("1") ? "|" : "<") +
                        code + "', 'fortran_order': False, 'shape': (" +
                        join(map_range(tensor.getShape(), itostr), ", ") +
                        (tensor.getShape().size() == 1 ? "," : "") + "), }")
                           .str();
  size_t end = alignTo(prefixBytes + header.size() + 1, dataAlignment);
  header.resize(end - prefixBytes - 1, ' ');
  header += '\n';

  os << magic << '\1' << '\0';
  support::endian::write<uint16_t>(os, header.size(), endianness::little);
  os << header;
  ArrayRef<char> bytes = tensor.getBytes();
  for (int64_t i = tensor.isSplat() ? tensor.size() : 1; i > 0; --i)
    os.write(bytes.data(), bytes.size());
}

} // namespace gcomp
