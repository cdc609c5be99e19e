//===- Unix.h - Linux, and other systems that load ELF ----------*- C++ -*-===//

#ifndef GCOMP_LIB_TARGET_PLATFORM_UNIX_H
#define GCOMP_LIB_TARGET_PLATFORM_UNIX_H

#include "gcomp/Target/Platform.h"

namespace gcomp {

class Unix : public Platform {
public:
  void applyConventions(llvm::Module &module,
                        const Target &target) const override;
  llvm::StringRef
  getAArch64FeatureReader(const llvm::Triple &triple) const override;
  int64_t getMaxWeightBytes(const llvm::Triple &triple) const override;
  void placeWeights(llvm::GlobalVariable &weights) const override;
  std::string
  reserveWeights(const llvm::GlobalVariable &weights) const override;
  void writeObject(llvm::MutableArrayRef<char> object,
                   const llvm::GlobalVariable &weights,
                   llvm::function_ref<void()> writeWeights,
                   llvm::raw_ostream &os) const override;
  Link getLink(const llvm::Triple &triple,
               llvm::StringRef fileName) const override;
};

} // namespace gcomp

#endif // GCOMP_LIB_TARGET_PLATFORM_UNIX_H
