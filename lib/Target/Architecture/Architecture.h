//===- Architecture.h - What differs between instruction sets ---*- C++ -*-===//

#ifndef GCOMP_LIB_TARGET_ARCHITECTURE_ARCHITECTURE_H
#define GCOMP_LIB_TARGET_ARCHITECTURE_ARCHITECTURE_H

#include "gcomp/Target/Target.h"

#include "llvm/ADT/APInt.h"

namespace llvm {
class Module;
class Target;
} // namespace llvm

namespace gcomp {

class Architecture {
public:
  virtual ~Architecture() = default;
  /// Null for one that gcomp has no code for.
  static const Architecture *find(const llvm::Triple &triple);

  /// LLVM's back end, ready for use.
  const llvm::Target &getBackend(const llvm::Triple &triple) const;
  /// Fills in what a triple leaves to --cpu, and refuses a pair that is unfit.
  virtual llvm::Error completeTriple(llvm::Triple &triple,
                                     llvm::StringRef cpu) const {
    return llvm::Error::success();
  }

  /// The names that --cpu may have.
  virtual llvm::SmallVector<llvm::StringRef> listCpus() const = 0;
  /// See Target::getBaseline().
  virtual llvm::StringRef getBaselineCpu(const llvm::Triple &triple,
                                         llvm::StringRef cpu) const = 0;
  /// The CPUs besides the baseline that `--cpu portable` stands for. Empty if
  /// there is no choosing at run time.
  virtual llvm::ArrayRef<llvm::StringRef> getPortableCpus() const = 0;

  /// All that LLVM knows the CPU to have.
  llvm::StringMap<bool> getAllFeatures(const llvm::Triple &triple,
                                       llvm::StringRef cpu) const;
  /// Those of the `present` features that code may use.
  virtual llvm::StringSet<>
  selectFeatures(const Target &target,
                 const llvm::StringMap<bool> &present) const = 0;
  /// Removes those that the kernels in `module` can do without.
  virtual void dropUnusedFeatures(llvm::StringSet<> &features,
                                  const llvm::Module &module) const {}
  /// In LLVM's notation: "+avx,+avx2".
  virtual std::string formatFeatures(const llvm::StringSet<> &features) const;
  /// The features as bits of what `@read_features` gives.
  virtual llvm::APInt encodeFeatures(const llvm::StringSet<> &features) const {
    return llvm::APInt::getZero(1);
  }

  /// What Runtime/Common.ll leaves to the architecture.
  virtual llvm::StringRef getThreadStateSource(const Target &target) const = 0;
  /// LLVM IR that defines `@read_features`, for Runtime/ChooseCpu.ll.
  virtual llvm::StringRef getFeatureReader(const Target &target) const {
    return "";
  }

  /// Rewrites what LLVM's back end would get wrong, just before it runs.
  virtual void avoidBackendFaults(llvm::Module &module) const {}
  /// Gives indirect branches landing pads, protects return addresses, and says
  /// so in `.note.gnu.property`: one object without that note turns the
  /// protection off for the whole program. Older CPUs run these instructions as
  /// no-ops.
  virtual void protectControlFlow(llvm::Module &module) const {}

private:
  virtual void initializeBackend() const = 0;

  static const Architecture &getAArch64();
  static const Architecture &getArm();
  static const Architecture &getX86();
};

} // namespace gcomp

#endif // GCOMP_LIB_TARGET_ARCHITECTURE_ARCHITECTURE_H
