//===- Locations.cpp - What a location says -------------------------------===//

#include "gcomp/Support/Locations.h"

#include "mlir/IR/Operation.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace gcomp {

std::string describeNode(Location location) {
  auto name = location->findInstanceOf<NameLoc>();
  auto file = location->findInstanceOf<FileLineColRange>();
  // In a format without lines, the name is the whole description.
  if (!file || file.getStartLine() == 0)
    return name ? name.getName().str() : "an unnamed node";
  return llvm::formatv("{0} at line {1}, column {2}",
                       name ? "node '" + name.getName().str() + "'"
                            : "the node",
                       file.getStartLine(), file.getStartColumn());
}

void markEntry(Operation *root, StringRef words) {
  auto mark = StringAttr::get(root->getContext(), words);
  root->walk([&](Operation *op) {
    op->setLoc(FusedLoc::get(op->getLoc(), mark, op->getContext()));
  });
}

void noteEntry(Diagnostic &diagnostic, StringRef words) {
  if (diagnostic.getSeverity() != DiagnosticSeverity::Remark)
    diagnostic.attachNote(
        UnknownLoc::get(diagnostic.getLocation().getContext()))
        << words.str();
}

void noteEntry(Diagnostic &diagnostic) {
  if (auto marked =
          diagnostic.getLocation()->findInstanceOf<FusedLocWith<StringAttr>>())
    noteEntry(diagnostic, marked.getMetadata());
}

} // namespace gcomp
