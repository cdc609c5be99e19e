//===- Text.h - Text files as editors save them -----------------*- C++ -*-===//

#ifndef GCOMP_SUPPORT_TEXT_H
#define GCOMP_SUPPORT_TEXT_H

#include "gcomp/Support/Files.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Location.h"

namespace gcomp {

/// `file` as UTF-8 with no byte order mark; it may be UTF-16 or UTF-32.
llvm::Expected<MappedFile> decodeText(const MappedFile &file);

/// Turns offsets in a text into file:line:col. Columns count bytes, as Clang's
/// do.
class LineIndex {
public:
  LineIndex(mlir::MLIRContext *context, llvm::StringRef name,
            llvm::StringRef text);

  mlir::Location locate(size_t offset) const;

private:
  mlir::StringAttr name;
  std::vector<uint32_t> lineStarts;
};

} // namespace gcomp

#endif // GCOMP_SUPPORT_TEXT_H
