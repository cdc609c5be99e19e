//===- Signature.cpp - What an entry says besides its types ---------------===//

#include "gcomp/Dialect/Graph/Signature.h"

#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace gcomp::graph {

Sizes findGivenSizes(func::FuncOp function, SymbolTableCollection &symbols) {
  Sizes used;
  llvm::StringSet<> seen;
  llvm::StringSet<> defined;
  AttrTypeWalker walker;
  walker.addWalk([&](SizesAttr list) {
    for (const Size &size : list.getSizes())
      for (const Size &name : size.getNames())
        if (seen.insert(name.spell()).second)
          used.push_back(name);
  });

  llvm::SetVector<Operation *> reached;
  reached.insert(function);
  for (size_t i = 0; i < reached.size(); ++i) {
    reached[i]->walk<WalkOrder::PreOrder>([&](Operation *op) {
      for (Region &region : op->getRegions())
        for (Type type : region.getArgumentTypes())
          walker.walk(type);
      for (SizesAttr list : getVaryingAttributes(op))
        walker.walk(list);
      if (auto definition = dyn_cast<DefineSizeOp>(op))
        defined.insert(definition.getSize().str());
      if (isa<CallOp, GradOp>(op))
        if (auto callee = op->getAttrOfType<FlatSymbolRefAttr>("callee"))
          reached.insert(symbols.lookupNearestSymbolFrom(op, callee));
    });
  }
  llvm::erase_if(
      used, [&](const Size &name) { return defined.contains(name.str()); });
  return used;
}

EntrySizes EntrySizes::of(func::FuncOp entry) {
  SymbolTableCollection symbols;
  EntrySizes sizes{findGivenSizes(entry, symbols), {}};
  auto isGiven = [&](const Size &size) {
    return llvm::is_contained(sizes.given, size);
  };
  for (auto [result, type] : llvm::enumerate(entry.getResultTypes())) {
    bool isState = entry.getResultAttr(result, stateAttr) != nullptr;
    for (auto [axis, size] : llvm::enumerate(sizesOf(type))) {
      bool isForeseen = llvm::all_of(size.getNames(), isGiven);
      if (!size.isFixed() && !isGiven(size) && !(isState && isForeseen))
        sizes.reported.push_back({static_cast<unsigned>(result),
                                  static_cast<int64_t>(axis), size,
                                  isForeseen});
    }
  }
  return sizes;
}

bool canShareBuffer(Type argument, Type result) {
  if (argument == result)
    return true;
  auto before = cast<RankedTensorType>(argument);
  auto after = cast<RankedTensorType>(result);
  if (before.getElementType() != after.getElementType() ||
      before.getRank() != after.getRank())
    return false;
  int64_t changed = 0;
  for (auto [from, to] : llvm::zip(sizesOf(before), sizesOf(after)))
    if (from != to && (from.isFixed() || ++changed > 1))
      return false;
  return true;
}

} // namespace gcomp::graph
