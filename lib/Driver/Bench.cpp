//===- Bench.cpp - gcomp bench --------------------------------------------===//

#include "CountFlops.h"
#include "Diagnostics.h"
#include "InventInputs.h"
#include "Invocation.h"
#include "Profile.h"
#include "gcomp/Support/JSON.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <chrono>

using namespace llvm;

namespace gcomp {
namespace {

using Clock = std::chrono::steady_clock;

/// Short calls are timed in batches this long, so that reading the clock adds
/// under 1%.
constexpr double minSampleSeconds = 5e-6;
/// Enough for a median, however slow the model is.
constexpr size_t minSamples = 5;
/// The part of the time that goes to warming up.
constexpr double warmUpShare = 0.1;

double secondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

struct Results {
  /// Seconds per call, ascending.
  std::vector<double> samples;
  int64_t calls = 0;
  FlopCount work;
  double compileSeconds = 0;
  std::optional<Profile> profile;

  double getQuantile(double share) const {
    return samples[static_cast<size_t>(share * samples.size())];
  }
  double getMedian() const { return getQuantile(0.5); }
  double getGigaflops() const { return work.flops / getMedian() / 1e9; }
};

} // namespace

/// Samples for `seconds`, and adds to `calls`.
static Expected<std::vector<double>> sample(Invocation &invocation,
                                            double seconds, int64_t &calls) {
  std::vector<double> samples;
  int64_t batch = 1, maxBatch = INT64_MAX, sinceReset = 0;
  invocation.fillBuffers();
  Clock::time_point begin = Clock::now();
  while (samples.size() < minSamples || secondsSince(begin) < seconds) {
    int32_t status = GCOMP_OK;
    int64_t done = 0;
    Clock::time_point start = Clock::now();
    while (done < batch && (status = invocation.call()) == GCOMP_OK)
      ++done;
    double elapsed = secondsSince(start);
    calls += done;
    sinceReset += done;
    if (status != GCOMP_OK) {
      // A state has run out, such as the position in a cache.
      if (sinceReset == 0)
        return invocation.check(status);
      maxBatch = std::exchange(sinceReset, 0);
      batch = std::min(batch, maxBatch);
      invocation.fillBuffers();
    } else if (elapsed < minSampleSeconds && batch <= maxBatch / 2) {
      batch *= 2;
    } else {
      samples.push_back(elapsed / batch);
    }
  }
  sort(samples);
  return samples;
}

static void printText(const Results &results, Invocation &invocation,
                      raw_ostream &os) {
  os << formatv("{0}: median {1}, p99 {2}",
                makePrintable(invocation.getEntry().name),
                formatSeconds(results.getMedian()),
                formatSeconds(results.getQuantile(0.99)));
  if (results.work.flops > 0)
    os << formatv(", {0}{1:F1} GFLOP/s", results.work.exact ? "" : "at least ",
                  results.getGigaflops());
  int32_t threads = invocation.getContext().threads;
  os << formatv(" ({0} calls, {1} thread{2}", results.calls, threads,
                threads == 1 ? "" : "s");
  for (auto [field, value] : zip(invocation.getEntry().getGivenSizes(),
                                 invocation.getSizes().getValues()))
    os << ", " << makePrintable(field.name) << "=" << value;
  os << ")\n";
  if (results.profile)
    results.profile->print(os);
}

static void printJSON(const Results &results, Invocation &invocation,
                      const Target &target, raw_ostream &os) {
  llvm::json::OStream out(os, /*IndentSize=*/2);
  auto writeText = [&](StringRef key, StringRef text) {
    out.attributeBegin(key);
    out.rawValue(json::quote(text));
    out.attributeEnd();
  };
  out.object([&] {
    writeText("entry", invocation.getEntry().name);
    writeText("cpu", target.getCpu());
    out.attribute("threads", invocation.getContext().threads);
    if (!invocation.getEntry().sizes.empty())
      out.attributeObject("sizes", [&] {
        for (auto [field, value] : zip_equal(invocation.getEntry().sizes,
                                             invocation.getSizes().getValues()))
          out.attribute(makePrintable(field.name), value);
      });
    out.attribute("calls", results.calls);
    out.attribute("median_us", results.getMedian() * 1e6);
    out.attribute("p99_us", results.getQuantile(0.99) * 1e6);
    out.attribute("min_us", results.samples.front() * 1e6);
    out.attribute("flops", results.work.flops);
    out.attribute("flops_exact", results.work.exact);
    out.attribute("gflops", results.getGigaflops());
    out.attribute("compile_seconds", results.compileSeconds);
    out.attribute("workspace_bytes", invocation.getWorkspaceBytes());
    out.attribute("weight_bytes", invocation.getWeightBytes());
    if (results.profile)
      results.profile->printJSON(out);
  });
  os << "\n";
}

static Error benchmark(const CompileOptions &options, const CallOptions &call,
                       const BenchOptions &bench) {
  Results results;
  Clock::time_point start = Clock::now();
  Compilation compilation(options);
  Invocation invocation(compilation, call);
  if (Error error = invocation.readInputs())
    return error;
  if (bench.profile && compilation.getTarget().getCpus().size() > 1)
    return usageError(
        "each CPU has kernels of its own; give --cpu just one to profile");
  if (!bench.timeline.empty())
    if (Error error = compilation.checkIsNoInput(bench.timeline))
      return error;
  FlopCounter counter(compilation.getModule(), [&](const graph::Size &size) {
    return invocation.getSizes().substitute(size);
  });
  if (Error error = compilation.runStages(Stage::Graph))
    return error;
  auto entry = compilation.getModule().lookupSymbol<mlir::func::FuncOp>(
      invocation.getEntry().name);
  results.work = counter.count(entry.getBody());
  if (Error error = compilation.runStages(Stage::Kernels))
    return error;
  if (bench.profile)
    results.profile.emplace(entry, results.work);
  if (Error error = invocation.load())
    return error;
  results.compileSeconds = secondsSince(start);

  if (Error error = inventInputs(invocation, invocation.getMissingInputs()))
    return error;
  int64_t warmUpCalls = 0;
  if (Error error = sample(invocation, bench.seconds * warmUpShare, warmUpCalls)
                        .takeError())
    return error;
  if (Error error = sample(invocation, bench.seconds, results.calls)
                        .moveInto(results.samples))
    return error;
  auto sampleAgain = [&]() -> Expected<int64_t> {
    int64_t calls = 0;
    if (Error error = sample(invocation, bench.seconds, calls).takeError())
      return error;
    return calls;
  };
  if (results.profile)
    if (Error error =
            results.profile->measure(invocation.getContext(), sampleAgain))
      return error;
  if (!bench.timeline.empty())
    if (Error error = writeTimeline(invocation, bench.timeline))
      return error;

  if (bench.json)
    printJSON(results, invocation, compilation.getTarget(), outs());
  else
    printText(results, invocation, outs());
  return Error::success();
}

ExitStatus benchCommand(CompileOptions options, const CallOptions &call,
                        const BenchOptions &bench) {
  options.trace |= bench.profile || !bench.timeline.empty();
  return report(benchmark(options, call, bench));
}

} // namespace gcomp
