//===- Profile.cpp - Where the time of a call goes ------------------------===//

#include "Profile.h"

#include "Diagnostics.h"
#include "gcomp/Codegen/Layers.h"
#include "gcomp/Dialect/Exec/ExecOps.h"
#include "gcomp/Driver/OutputFiles.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

#include <chrono>

using namespace llvm;

namespace gcomp {
namespace {

using Clock = std::chrono::steady_clock;

/// A longer timeline is more than a browser can load.
constexpr size_t maxSpansPerTask = 500'000;

struct Span {
  /// `LAYERS [KERNEL]`.
  const char *name;
  Clock::time_point start, end;
};

/// Hands each finished task to the `Log` of its index. Tasks with one index
/// never run at the same time, so a log needs no lock.
template <typename Log>
class Listener {
public:
  struct alignas(bufferAlignment) Task {
    Clock::time_point start;
    Log log;
  };

  explicit Listener(gcomp_context &context)
      : tasks(context.threads), context(context) {
    context.user = tasks.data();
    context.trace = [](void *user, const char *name, int32_t index,
                       int32_t begin) {
      Task &task = static_cast<Task *>(user)[index];
      if (begin)
        task.start = Clock::now();
      else
        task.log.add({name, task.start, Clock::now()});
    };
  }
  Listener(const Listener &) = delete;
  Listener &operator=(const Listener &) = delete;
  ~Listener() { context.trace = nullptr; }

  std::vector<Task> tasks;

private:
  gcomp_context &context;
};

struct Totals {
  void add(const Span &span) {
    Total &total = byName[span.name];
    ++total.launches;
    total.time += span.end - span.start;
  }

  struct Total {
    int64_t launches = 0;
    Clock::duration time{};
  };
  MapVector<const char *, Total> byName;
};

struct Spans {
  void add(const Span &span) {
    if (list.size() < maxSpansPerTask)
      list.push_back(span);
  }

  std::vector<Span> list;
};

} // namespace

static double toSeconds(Clock::duration time) {
  return std::chrono::duration<double>(time).count();
}

/// The layers and the kernel in the name that a task is traced under.
static std::pair<StringRef, StringRef> splitName(StringRef name) {
  return name.drop_back().rsplit(" [");
}

static void writeText(llvm::json::OStream &out, StringRef key, StringRef text) {
  out.attribute(key, llvm::json::isUTF8(text) ? text.str()
                                              : llvm::json::fixUTF8(text));
}

std::string formatSeconds(double seconds) {
  if (seconds < 1e-6)
    return formatv("{0:F1} ns", seconds * 1e9);
  if (seconds < 1e-3)
    return formatv("{0:F2} us", seconds * 1e6);
  return formatv("{0:F3} ms", seconds * 1e3);
}

Profile::Profile(mlir::Operation *entry, const FlopCount &work) {
  // A node may have a part in several rows, which share its FLOPs by their
  // work.
  std::vector<std::pair<std::string, Layer>> parts;
  StringMap<double> wholes;
  entry->walk<mlir::WalkOrder::PreOrder>([&](exec::KernelOp kernel) {
    std::string row = nameLayers(kernel);
    for (const Layer &layer : listLayers(kernel)) {
      parts.emplace_back(row, layer);
      wholes[layer.name] += layer.work;
    }
    return mlir::WalkResult::skip();
  });
  for (const auto &[row, layer] : parts)
    if (layer.work > 0)
      flopsOfLayers[row] +=
          work.byNode.lookup(layer.name) * layer.work / wholes[layer.name];
}

static std::vector<Profile::Row>
sortRows(MapVector<StringRef, Profile::Row> named) {
  std::vector<Profile::Row> rows;
  for (auto &[name, row] : named)
    rows.push_back({name.str(), row.launches, row.seconds});
  sort(rows, [](const Profile::Row &a, const Profile::Row &b) {
    return a.seconds > b.seconds;
  });
  return rows;
}

Error Profile::measure(gcomp_context &context,
                       function_ref<Expected<int64_t>()> run) {
  Listener<Totals> listener(context);
  Expected<int64_t> calls = run();
  if (!calls)
    return calls.takeError();

  MapVector<StringRef, Row> byLayer, byKernel;
  for (auto &[name, first] : listener.tasks.front().log.byName) {
    // A kernel takes as long as its slowest task.
    Clock::duration slowest{};
    for (const auto &task : listener.tasks)
      slowest = std::max(slowest, task.log.byName.lookup(name).time);
    double seconds = toSeconds(slowest) / *calls;
    totalSeconds += seconds;
    auto [layer, kernel] = splitName(name);
    for (Row *row : {&byLayer[layer], &byKernel[kernel]}) {
      row->launches += static_cast<double>(first.launches) / *calls;
      row->seconds += seconds;
    }
  }
  layers = sortRows(std::move(byLayer));
  kernels = sortRows(std::move(byKernel));
  return Error::success();
}

double Profile::getShare(const Row &row) const {
  return totalSeconds > 0 ? row.seconds / totalSeconds : 0;
}

std::optional<double> Profile::getGigaflops(const Row &layer) const {
  double flops = flopsOfLayers.lookup(layer.name);
  if (flops == 0 || layer.seconds == 0)
    return std::nullopt;
  return flops / layer.seconds / 1e9;
}

void Profile::print(raw_ostream &os) const {
  os << formatv("\n{0,12} {1,7} {2,8} {3,9}  layer\n", "time", "share",
                "GFLOP/s", "launches");
  for (const Row &layer : layers) {
    std::optional<double> rate = getGigaflops(layer);
    os << formatv("{0,12} {1,7:P1} {2,8} {3,9:F0}  {4}\n",
                  formatSeconds(layer.seconds), getShare(layer),
                  rate ? formatv("{0:F1}", *rate).str() : "-", layer.launches,
                  makePrintable(layer.name));
  }
}

void Profile::printJSON(llvm::json::OStream &out) const {
  auto writeRow = [&](const Row &row) {
    writeText(out, "name", row.name);
    out.attribute("launches", row.launches);
    out.attribute("time_us", row.seconds * 1e6);
  };
  out.attributeArray("layers", [&] {
    for (const Row &layer : layers)
      out.object([&] {
        writeRow(layer);
        out.attribute("share", getShare(layer));
        out.attribute("gflops", getGigaflops(layer));
      });
  });
  out.attributeArray("kernels", [&] {
    for (const Row &kernel : kernels)
      out.object([&] { writeRow(kernel); });
  });
}

/// Track 0 holds the call, and each further one the tasks of an index.
static void printEvents(StringRef entry, const Span &call,
                        ArrayRef<Listener<Spans>::Task> tasks,
                        llvm::json::OStream &out) {
  auto writeEvent = [&](StringRef phase, StringRef name, size_t track,
                        function_ref<void()> writeRest) {
    out.object([&] {
      out.attribute("ph", phase);
      writeText(out, "name", name);
      out.attribute("pid", 1);
      out.attribute("tid", track + 1);
      writeRest();
    });
  };
  auto writeArgument = [&](StringRef key, StringRef text) {
    out.attributeObject("args", [&] { writeText(out, key, text); });
  };
  auto writeTimes = [&](const Span &span) {
    out.attribute("ts", toSeconds(span.start - call.start) * 1e6);
    out.attribute("dur", toSeconds(span.end - span.start) * 1e6);
  };
  writeEvent("M", "thread_name", 0, [&] { writeArgument("name", "call"); });
  writeEvent("X", entry, 0, [&] { writeTimes(call); });
  for (auto [i, task] : enumerate(tasks)) {
    writeEvent("M", "thread_name", i + 1,
               [&] { writeArgument("name", "task " + std::to_string(i)); });
    for (const Span &span : task.log.list) {
      auto [layer, kernel] = splitName(span.name);
      writeEvent("X", layer, i + 1, [&] {
        writeTimes(span);
        writeArgument("kernel", kernel);
      });
    }
  }
}

Error writeTimeline(Invocation &invocation, StringRef path) {
  Listener<Spans> listener(invocation.getContext());
  Span call{};
  // The first round makes room in the logs.
  for (int round = 0; round < 2; ++round) {
    for (auto &task : listener.tasks)
      task.log.list.clear();
    invocation.fillBuffers();
    call.start = Clock::now();
    int32_t status = invocation.call();
    call.end = Clock::now();
    if (Error error = invocation.check(status))
      return error;
  }
  invocation.stopThreads();

  OutputFiles files;
  if (Error error = files.write(path, [&](raw_ostream &os) {
        llvm::json::OStream out(os);
        out.object([&] {
          out.attributeArray("traceEvents", [&] {
            printEvents(invocation.getEntry().name, call, listener.tasks, out);
          });
        });
        os << "\n";
      }))
    return error;
  return files.commit();
}

} // namespace gcomp
