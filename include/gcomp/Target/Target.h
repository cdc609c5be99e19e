//===- Target.h - The machine that code is built for ------------*- C++ -*-===//

#ifndef GCOMP_TARGET_TARGET_H
#define GCOMP_TARGET_TARGET_H

#include "gcomp/Codegen/Machine.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Error.h"
#include "llvm/TargetParser/Triple.h"

#include <memory>
#include <string>

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace gcomp {

class Target {
public:
  /// Resolves --target and --cpu, either of which may be empty.
  static llvm::Expected<Target> select(llvm::StringRef triple,
                                       llvm::StringRef cpu);

  const llvm::Triple &getTriple() const { return triple; }
  /// The CPU that instructions are scheduled for.
  llvm::StringRef getCpu() const { return cpu; }
  /// The CPU that every machine of the architecture can stand in for.
  llvm::StringRef getBaselineCpu() const;
  /// Whether kernels may use the extension that LLVM calls `name`.
  bool hasFeature(llvm::StringRef name) const {
    return features.contains(name);
  }
  /// All that kernels may use, in LLVM's notation: "+avx,+avx2".
  std::string getFeatureString() const;
  /// The kind of CPU that kernels are shaped for.
  const Machine &getMachine() const;
  /// Whether this process has the same architecture.
  bool isHostArchitecture() const;

  /// A machine for the baseline; functions ask for more by their attributes.
  std::unique_ptr<llvm::TargetMachine> createMachine(bool optimize) const;

private:
  llvm::Triple triple;
  std::string cpu;
  llvm::StringSet<> features;
};

} // namespace gcomp

#endif // GCOMP_TARGET_TARGET_H
