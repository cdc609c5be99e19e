//===- Target.h - The machine that code is built for ------------*- C++ -*-===//

#ifndef GCOMP_TARGET_TARGET_H
#define GCOMP_TARGET_TARGET_H

#include "gcomp/Codegen/Machine.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Error.h"
#include "llvm/TargetParser/Triple.h"

#include <memory>
#include <string>
#include <vector>

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace gcomp {

class Architecture;
class Platform;

/// A CPU that there is code for.
struct Cpu {
  std::string name;
  /// The extensions that its code may use, by LLVM's names.
  llvm::StringSet<> features;
  /// What its kernels are shaped for.
  Machine machine = {};
};

class Target {
public:
  /// Resolves --target and --cpu, either of which may be empty. `compact` is
  /// for -Os.
  static llvm::Expected<Target>
  select(llvm::StringRef triple, llvm::StringRef cpus, bool compact = false);

  const llvm::Triple &getTriple() const { return triple; }
  const Architecture &getArchitecture() const { return *architecture; }
  const Platform &getPlatform() const { return *platform; }

  /// From the least capable to the most.
  llvm::ArrayRef<Cpu> getCpus() const { return cpus; }
  /// Their names with commas between them, or "portable".
  std::string getCpu() const;
  bool isPortable() const { return portable; }
  /// What every CPU that meets the code can stand in for, without a check.
  const Cpu &getBaseline() const { return baseline; }
  /// Whether this process can load and run such code.
  bool runsHere() const;

  /// A machine for the baseline; functions ask for more by their attributes.
  std::unique_ptr<llvm::TargetMachine> createMachine(bool optimize) const;

private:
  llvm::Error selectTriple(llvm::StringRef text, llvm::StringRef cpu);
  llvm::Error addCpu(llvm::StringRef name);
  void selectMachines(bool compact);

  llvm::Triple triple;
  const Architecture *architecture = nullptr;
  const Platform *platform = nullptr;
  Cpu baseline;
  std::vector<Cpu> cpus;
  bool portable = false;
};

} // namespace gcomp

#endif // GCOMP_TARGET_TARGET_H
