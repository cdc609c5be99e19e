//===- Profile.h - Where the time of a call goes ----------------*- C++ -*-===//
//
// Both the profile and the timeline listen to a model compiled with --trace.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_LIB_DRIVER_PROFILE_H
#define GCOMP_LIB_DRIVER_PROFILE_H

#include "CountFlops.h"
#include "Invocation.h"

namespace llvm::json {
class OStream;
} // namespace llvm::json

namespace gcomp {

/// `12.50 us`, in a unit that suits the value.
std::string formatSeconds(double seconds);

class Profile {
public:
  /// Reads the layers of the kernels in `entry`, and gives each its part of
  /// `work`.
  Profile(mlir::Operation *entry, const FlopCount &work);

  /// Times the tasks of the calls that `run` makes, which gives their number.
  llvm::Error measure(gcomp_context &context,
                      llvm::function_ref<llvm::Expected<int64_t>()> run);
  void print(llvm::raw_ostream &os) const;
  /// Adds the attributes `layers` and `kernels` to an open object.
  void printJSON(llvm::json::OStream &out) const;

  /// The cost of a layer or a kernel, per call of the model.
  struct Row {
    std::string name;
    double launches = 0, seconds = 0;
  };

private:
  double getShare(const Row &row) const;
  /// Nothing for a layer without counted products.
  std::optional<double> getGigaflops(const Row &layer) const;

  llvm::StringMap<double> flopsOfLayers;
  /// The slowest first.
  std::vector<Row> layers, kernels;
  double totalSeconds = 0;
};

/// Makes a call, and writes its tasks to `path` in the Trace Event Format. Ends
/// the invocation's threads.
llvm::Error writeTimeline(Invocation &invocation, llvm::StringRef path);

} // namespace gcomp

#endif // GCOMP_LIB_DRIVER_PROFILE_H
