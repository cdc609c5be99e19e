//===- JSON.h - JSON with positions, as people save it ----------*- C++ -*-===//
//
// Beyond the standard, the parser takes a byte order mark, UTF-16 and UTF-32,
// comments, and Python's bare NaN and Infinity. It refuses a repeated key.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_SUPPORT_JSON_H
#define GCOMP_SUPPORT_JSON_H

#include "gcomp/Support/Text.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/Allocator.h"

#include <optional>

namespace gcomp::json {

struct Member;

/// Part of a Document, and valid as long as that is. Each getter gives nothing
/// for a value of another kind.
class Value {
public:
  bool isNull() const { return kind == Kind::Null; }
  std::optional<bool> getBool() const;
  /// A whole number that fits, however it is written: 1000, 1000.0 or 1e3.
  std::optional<int64_t> getInt() const;
  std::optional<uint64_t> getUnsigned() const;
  /// Any number, rounded to the nearest double.
  std::optional<double> getNumber() const;
  std::optional<llvm::StringRef> getString() const;
  std::optional<llvm::ArrayRef<Value>> getArray() const;
  /// In the order of the file.
  std::optional<llvm::ArrayRef<Member>> getObject() const;
  /// An object's value for `key`, by a linear search; else null.
  const Value *find(llvm::StringRef key) const;

  /// For "found ...": a scalar as it is written, "a list" or "an object".
  std::string describe() const;

private:
  friend class Document;
  friend class TreeBuilder;

  enum class Kind : uint8_t {
    Null,
    Bool,
    Negative,
    Unsigned,
    Float,
    String,
    Array,
    Object
  };

  uint32_t offset = 0;
  Kind kind : 3 = Kind::Null;
  /// Of an array or an object.
  uint32_t size : 29 = 0;
  union {
    uint64_t bits = 0;
    double number;
    const llvm::StringRef *string;
    const Value *elements;
    const Member *members;
  };
};

struct Member {
  llvm::StringRef getKey() const { return key.getString().value_or(""); }

  Value key, value;
};

class Document {
public:
  /// Gives null after reporting an error, with its position, to `context`.
  static std::unique_ptr<Document> parse(mlir::MLIRContext *context,
                                         const MappedFile &file);
  /// For JSON inside another format, where positions mean nothing to the user.
  static llvm::Expected<std::unique_ptr<Document>>
  parseEmbedded(mlir::MLIRContext *context, llvm::StringRef text);

  const Value &getRoot() const { return root; }
  /// file:line:col of the value's first character.
  mlir::Location locate(const Value &value) const {
    return lines.locate(value.offset);
  }
  mlir::InFlightDiagnostic emitError(const Value &value) const {
    return mlir::emitError(locate(value));
  }

private:
  friend class TreeBuilder;

  explicit Document(LineIndex lines) : lines(std::move(lines)) {}

  LineIndex lines;
  llvm::BumpPtrAllocator memory;
  Value root;
};

/// `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string quote(llvm::StringRef text);

} // namespace gcomp::json

#endif // GCOMP_SUPPORT_JSON_H
