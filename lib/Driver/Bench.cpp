//===- Bench.cpp - gcomp bench --------------------------------------------===//

#include "CountFlops.h"
#include "Diagnostics.h"
#include "Invocation.h"
#include "gcomp/Support/JSON.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <chrono>
#include <random>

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

/// Per call of the model.
struct KernelTime {
  StringRef name;
  double launches = 0, seconds = 0;
};

/// What the tasks with one index have done. They never run at the same time.
struct alignas(bufferAlignment) TaskTimes {
  Clock::time_point start;
  MapVector<const char *, KernelTime> kernels;
};

struct Results {
  /// Seconds per call, ascending.
  std::vector<double> samples;
  int64_t calls = 0;
  FlopCount work;
  double compileSeconds = 0;
  std::vector<KernelTime> kernels;

  double getQuantile(double share) const {
    return samples[static_cast<size_t>(share * samples.size())];
  }
  double getMedian() const { return getQuantile(0.5); }
  double getGigaflops() const { return work.flops / getMedian() / 1e9; }
};

} // namespace

/// Floats are random in [-1, 1]; all else is `integer`.
static graph::HostTensor inventInput(mlir::RankedTensorType type, int integer,
                                     std::mt19937 &random) {
  if (!graph::isFloat(type.getElementType()))
    return graph::HostTensor::splat(type, integer);
  std::vector<double> values(type.getNumElements());
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (double &value : values)
    value = uniform(random);
  return graph::HostTensor::ofFloats(type, values);
}

/// One is a good mask, count and divisor, but only zero is always an index.
static Error inventInputs(Invocation &invocation) {
  SmallVector<size_t> missing = invocation.getMissingInputs();
  std::mt19937 random; // NOLINT(bugprone-random-generator-seed): repeatable.
  int32_t status = GCOMP_OK;
  for (int integer : {1, 0}) {
    for (size_t i : missing)
      invocation.setInput(i, inventInput(invocation.getEntry().buffers[i].type,
                                         integer, random));
    invocation.fillBuffers();
    status = invocation.call();
    if (status == GCOMP_OK || status == GCOMP_ERROR_CPU || missing.empty())
      return invocation.check(status);
  }
  return makeError(toString(invocation.check(status)) +
                   "; the inputs were made up, so give real ones with --input");
}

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

/// A kernel takes as long as its slowest task.
static Expected<std::vector<KernelTime>> profile(Invocation &invocation,
                                                 double seconds) {
  gcomp_context &context = invocation.getContext();
  std::vector<TaskTimes> tasks(context.threads);
  context.user = tasks.data();
  context.trace = [](void *user, const char *kernel, int32_t index,
                     int32_t begin) {
    TaskTimes &task = static_cast<TaskTimes *>(user)[index];
    if (begin) {
      task.start = Clock::now();
      return;
    }
    double elapsed = secondsSince(task.start);
    KernelTime &time = task.kernels[kernel];
    time.seconds += elapsed;
    ++time.launches;
  };
  int64_t calls = 0;
  Error error = sample(invocation, seconds, calls).takeError();
  context.trace = nullptr;
  if (error)
    return error;

  std::vector<KernelTime> kernels;
  for (auto &[name, first] : tasks.front().kernels) {
    double slowest = 0;
    for (const TaskTimes &task : tasks)
      slowest = std::max(slowest, task.kernels.lookup(name).seconds);
    kernels.push_back({name, first.launches / calls, slowest / calls});
  }
  sort(kernels, [](const KernelTime &a, const KernelTime &b) {
    return a.seconds > b.seconds;
  });
  return kernels;
}

static std::string formatSeconds(double seconds) {
  if (seconds < 1e-6)
    return formatv("{0:F1} ns", seconds * 1e9);
  if (seconds < 1e-3)
    return formatv("{0:F2} us", seconds * 1e6);
  return formatv("{0:F3} ms", seconds * 1e3);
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
  os << formatv(" ({0} calls, {1} thread{2})\n", results.calls, threads,
                threads == 1 ? "" : "s");
  if (results.kernels.empty())
    return;

  double total = 0;
  for (const KernelTime &kernel : results.kernels)
    total += kernel.seconds;
  os << formatv("\n{0,12} {1,7} {2,9}  kernel\n", "time", "share", "launches");
  for (const KernelTime &kernel : results.kernels)
    os << formatv("{0,12} {1,7:P1} {2,9:F0}  {3}\n",
                  formatSeconds(kernel.seconds), kernel.seconds / total,
                  kernel.launches, makePrintable(kernel.name));
}

static void printJSON(const Results &results, Invocation &invocation,
                      const Target &target, bool profiled, raw_ostream &os) {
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
    if (!profiled)
      return;
    out.attributeArray("kernels", [&] {
      for (const KernelTime &kernel : results.kernels)
        out.object([&] {
          writeText("name", kernel.name);
          out.attribute("launches", kernel.launches);
          out.attribute("time_us", kernel.seconds * 1e6);
        });
    });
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
  if (Error error = compilation.runStages(Stage::Graph))
    return error;
  results.work = countFlops(
      compilation.getModule()
          .lookupSymbol<mlir::func::FuncOp>(invocation.getEntry().name)
          .getBody());
  if (Error error = invocation.load())
    return error;
  results.compileSeconds = secondsSince(start);

  if (Error error = inventInputs(invocation))
    return error;
  int64_t warmUpCalls = 0;
  if (Error error = sample(invocation, bench.seconds * warmUpShare, warmUpCalls)
                        .takeError())
    return error;
  if (Error error = sample(invocation, bench.seconds, results.calls)
                        .moveInto(results.samples))
    return error;
  if (bench.profile)
    if (Error error =
            profile(invocation, bench.seconds).moveInto(results.kernels))
      return error;

  if (bench.json)
    printJSON(results, invocation, compilation.getTarget(), bench.profile,
              outs());
  else
    printText(results, invocation, outs());
  return Error::success();
}

ExitStatus benchCommand(CompileOptions options, const CallOptions &call,
                        const BenchOptions &bench) {
  options.trace |= bench.profile;
  return report(benchmark(options, call, bench));
}

} // namespace gcomp
