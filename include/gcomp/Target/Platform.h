//===- Platform.h - What a system asks of an object -------------*- C++ -*-===//
//
// A platform is an object format, with the conventions of the systems that load
// it. Each is one file in lib/Target/Platform.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_TARGET_PLATFORM_H
#define GCOMP_TARGET_PLATFORM_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <string>

namespace llvm {
class GlobalVariable;
class Module;
class Triple;
class raw_ostream;
} // namespace llvm

namespace gcomp {

class Target;

class Platform {
public:
  virtual ~Platform() = default;
  /// Null for a system that gcomp does not write objects for.
  static const Platform *find(const llvm::Triple &triple);

  /// Whether a loader places programs in memory. Without one, addresses are
  /// fixed at link time, and the linker should be able to drop any function.
  virtual bool hasLoader() const { return true; }
  /// Sets the attributes that a C compiler would, such as for unwind data.
  virtual void applyConventions(llvm::Module &module,
                                const Target &target) const = 0;
  /// Ends a C literal that is as wide as `size_t`.
  virtual llvm::StringRef getSizeSuffix() const { return "UL"; }
  /// LLVM IR that defines `i32 @read_features()` for AArch64, whose bits 0 to 2
  /// stand for dotprod, i8mm and bf16. Empty if there is no way to ask.
  virtual llvm::StringRef
  getAArch64FeatureReader(const llvm::Triple &triple) const = 0;

  /// Code reaches no more weights than this.
  virtual int64_t getMaxWeightBytes(const llvm::Triple &triple) const = 0;
  /// Gives the weights their section.
  virtual void placeWeights(llvm::GlobalVariable &weights) const = 0;
  /// Assembly that defines their symbol, as the start of that section.
  virtual std::string
  reserveWeights(const llvm::GlobalVariable &weights) const = 0;
  /// Writes an `object` in which that section is empty, as if it were filled.
  /// `writeWeights` writes the contents.
  virtual void writeObject(llvm::MutableArrayRef<char> object,
                           const llvm::GlobalVariable &weights,
                           llvm::function_ref<void()> writeWeights,
                           llvm::raw_ostream &os) const = 0;

  /// How a C compiler makes a shared library of an object.
  struct Link {
    /// The usual names of compilers that can; none without shared libraries.
    llvm::SmallVector<std::string> compilers;
    llvm::SmallVector<std::string> options;
    /// The text of a module-definition file to pass too, if any.
    std::string definition;
  };
  virtual Link getLink(const llvm::Triple &triple,
                       llvm::StringRef fileName) const = 0;

protected:
  static int64_t getBytes(const llvm::GlobalVariable &weights);

private:
  static const Platform &getAndroid();
  static const Platform &getApple();
  static const Platform &getBareMetal();
  static const Platform &getUnix();
  static const Platform &getWindows();
};

} // namespace gcomp

#endif // GCOMP_TARGET_PLATFORM_H
