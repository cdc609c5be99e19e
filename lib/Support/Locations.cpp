//===- Locations.cpp - What a location says -------------------------------===//

#include "gcomp/Support/Locations.h"

#include "mlir/IR/Operation.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace gcomp {

std::string describeNode(Location location) {
  while (auto site = dyn_cast<CallSiteLoc>(location))
    location = site.getCallee();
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

SmallVector<std::string, 1> getNodeNames(Location location) {
  if (auto fused = dyn_cast<FusedLoc>(location)) {
    SmallVector<std::string, 1> names;
    for (Location part : fused.getLocations())
      names.append(getNodeNames(part));
    return names;
  }
  if (auto site = dyn_cast<CallSiteLoc>(location)) {
    std::string caller = getNodeNames(site.getCaller()).front();
    SmallVector<std::string, 1> names = getNodeNames(site.getCallee());
    for (std::string &name : names)
      if (name != caller)
        name.insert(0, caller + "/");
    return names;
  }
  if (auto name = dyn_cast<NameLoc>(location)) {
    // A description may enclose the bare name.
    if (isa<NameLoc>(name.getChildLoc()))
      return getNodeNames(name.getChildLoc());
    return {name.getName().str()};
  }
  auto file = dyn_cast<FileLineColRange>(location);
  if (!file || file.getStartLine() == 0)
    return {"unnamed"};
  return {
      llvm::formatv("line {0}:{1}", file.getStartLine(), file.getStartColumn())
          .str()};
}

void markCall(OpBuilder &builder, Location call, function_ref<void()> expand) {
  Block *block = builder.getInsertionBlock();
  Block::iterator end = builder.getInsertionPoint();
  Operation *before = end == block->begin() ? nullptr : &*std::prev(end);
  expand();
  if (!call->findInstanceOf<NameLoc>())
    return;
  for (Operation &op : llvm::make_range(
           before ? std::next(before->getIterator()) : block->begin(), end))
    op.walk([&](Operation *inner) {
      inner->setLoc(CallSiteLoc::get(inner->getLoc(), call));
    });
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
