//===- OpTable.cpp - The JSON form of each op -----------------------------===//

#include "gcomp/Import/JSON/OpTable.h"

#include "llvm/ADT/StringMap.h"

namespace gcomp {

llvm::ArrayRef<OpSpec> getOpSpecs() {
  static const std::vector<OpSpec> specs = {
#include "gcomp/Import/JSON/OpTable.inc"
  };
  return specs;
}

const OpSpec *findOpSpec(llvm::StringRef name) {
  static const llvm::StringMap<const OpSpec *> byName = [] {
    llvm::StringMap<const OpSpec *> map;
    for (const OpSpec &spec : getOpSpecs())
      map[spec.name] = &spec;
    return map;
  }();
  return byName.lookup(name);
}

} // namespace gcomp
