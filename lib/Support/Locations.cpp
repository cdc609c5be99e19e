//===- Locations.cpp - What a location says -------------------------------===//

#include "gcomp/Support/Locations.h"

#include "mlir/IR/Operation.h"

using namespace mlir;

namespace gcomp {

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
