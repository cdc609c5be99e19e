//===- Text.cpp - Text files as editors save them -------------------------===//

#include "gcomp/Support/Text.h"

#include "gcomp/Support/Error.h"
#include "gcomp/Support/Limits.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "llvm/Support/ConvertUTF.h"

#include <algorithm>

using namespace llvm;

namespace gcomp {
namespace {

struct Encoding {
  size_t unitBytes = 1;
  bool bigEndian = false;
};

/// Part of another file's bytes.
class TextView : public MemoryBuffer {
public:
  TextView(MappedFile file, StringRef text) : file(std::move(file)) {
    init(text.begin(), text.end(), /*RequiresNullTerminator=*/false);
  }
  StringRef getBufferIdentifier() const override {
    return file->getBufferIdentifier();
  }
  BufferKind getBufferKind() const override { return file->getBufferKind(); }

private:
  MappedFile file;
};

} // namespace

static uint32_t readUnit(StringRef bytes, size_t index, Encoding encoding) {
  uint32_t unit = 0;
  for (size_t i = 0; i < encoding.unitBytes; ++i) {
    size_t byte = encoding.bigEndian ? i : encoding.unitBytes - 1 - i;
    unit = unit << 8 | bytes.bytes_begin()[(index * encoding.unitBytes) + byte];
  }
  return unit;
}

/// Our formats open with ASCII, whose zero bytes give a wide encoding away even
/// without a byte order mark.
static Encoding detectEncoding(StringRef bytes) {
  for (Encoding encoding : {Encoding{4, false}, Encoding{4, true},
                            Encoding{2, false}, Encoding{2, true}}) {
    if (bytes.size() < encoding.unitBytes)
      continue;
    uint32_t first = readUnit(bytes, 0, encoding);
    if (first == 0xFEFF || (first >= '\t' && first <= '~'))
      return encoding;
  }
  return {};
}

static bool toUTF8(StringRef bytes, Encoding encoding, std::string &text) {
  size_t count = bytes.size() / encoding.unitBytes;
  for (size_t i = 0; i < count; ++i) {
    uint32_t code = readUnit(bytes, i, encoding);
    if (code >> 10 == 0xD800 >> 10 && i + 1 < count) {
      uint32_t low = readUnit(bytes, ++i, encoding);
      if (low >> 10 != 0xDC00 >> 10)
        return false;
      code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    }
    std::array<char, UNI_MAX_UTF8_BYTES_PER_CODE_POINT> encoded{};
    char *end = encoded.data();
    if (!ConvertCodePointToUTF8(code, end))
      return false;
    text.append(encoded.data(), end);
  }
  return bytes.size() % encoding.unitBytes == 0;
}

Expected<MappedFile> decodeText(const MappedFile &file) {
  constexpr StringLiteral byteOrderMark = "\xEF\xBB\xBF";
  StringRef text = file->getBuffer();
  if (std::ssize(text) > limits::maxTextBytes)
    return makeError("the text has " + Twine(text.size()) +
                     " bytes, and the limit is " + Twine(limits::maxTextBytes) +
                     "; keep weights in files of their own");
  Encoding encoding = detectEncoding(text);
  if (encoding.unitBytes == 1) {
    text.consume_front(byteOrderMark);
    return std::make_shared<TextView>(file, text);
  }
  std::string converted;
  if (!toUTF8(text, encoding, converted))
    return makeError("the text is cut off or is not valid UTF-" +
                     Twine(encoding.unitBytes * 8) + "; save it as UTF-8");
  text = converted;
  text.consume_front(byteOrderMark);
  return MappedFile(
      MemoryBuffer::getMemBufferCopy(text, file->getBufferIdentifier()));
}

/// Lines past this many share the last one's number, which bounds the index.
constexpr size_t maxIndexedLines = size_t{1} << 26;

LineIndex::LineIndex(mlir::MLIRContext *context, StringRef name, StringRef text)
    : name(mlir::StringAttr::get(context, name)), lineStarts{0} {
  char lineEnd = text.contains('\n') ? '\n' : '\r';
  for (size_t end = text.find(lineEnd);
       end != StringRef::npos && lineStarts.size() < maxIndexedLines;
       end = text.find(lineEnd, end + 1))
    lineStarts.push_back(end + 1);
}

mlir::Location LineIndex::locate(size_t offset) const {
  auto next = std::ranges::upper_bound(lineStarts, offset);
  return mlir::FileLineColLoc::get(name, next - lineStarts.begin(),
                                   offset - *std::prev(next) + 1);
}

} // namespace gcomp
