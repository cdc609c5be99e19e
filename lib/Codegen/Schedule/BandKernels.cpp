//===- BandKernels.cpp - Keeps large tensors in cache ---------------------===//
//
// Where one kernel writes a tensor from front to back, and the next reads it
// so, the two can take turns. The tensor then needs no more memory than a band
// and the halo by which windows overlap.
//
//===----------------------------------------------------------------------===//

#include "CostModel.h"

#include "gcomp/Codegen/Layers.h"
#include "gcomp/Codegen/Passes.h"
#include "gcomp/Codegen/Program.h"
#include "gcomp/Dialect/Exec/Sweep.h"
#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Support/Remarks.h"

#include "mlir/IR/IRMapping.h"

#include <numeric>

namespace gcomp {
#define GEN_PASS_DEF_BANDKERNELS
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;
using llvm::divideCeilSigned;

/// Bands are all that threads can share, so there must be enough of them.
constexpr int64_t minBands = 12;
/// Sizing the buffers takes a look at every band.
constexpr int64_t maxBands = int64_t{1} << 16;
/// Steps are numbered in 32 bits.
constexpr int64_t maxSteps = INT32_MAX;
/// The tensors between more kernels would push each other out of the cache.
constexpr size_t maxChain = 6;
/// Windows hide the time that a smaller image takes to come from the shared
/// cache, and the products beside them would lose more by their short bands.
constexpr double minCachesPerImage = 1.5;
/// Each thread computes and holds a halo of its own, so that must be a small
/// part of the tensor. For a reader that transposes, it is nearly all of it.
constexpr int64_t minHalosPerTensor = 4;

/// The fewest steps of the last kernel that a band may have.
static int64_t leastHeight(const Chain &chain, const CostModel &costs) {
  int64_t least = divideCeilSigned(chain.steps(), maxBands);
  for (size_t i = 0; i < chain.size(); ++i) {
    KernelOp kernel = chain.getKernels()[i];
    auto product = dyn_cast_if_present<ContractionOp>(kernel.getAnchor());
    if (!product)
      continue;
    // Each band reads all of the right operand.
    const Sweep &sweep = chain.getSweep(i);
    int64_t bytes = tensorBytes(product.getRight().getType()) /
                    (sweep.spansBatch ? 1 : product.getBatch());
    double share = static_cast<double>(costs.rowsToHide(bytes)) / sweep.rows;
    least = std::max<int64_t>(least, std::lround(share * chain.steps()));
  }
  return least;
}

/// At a small size there is a single band. Threads should then share large
/// weights, and no band should read them for just a few rows.
static bool needsPanelsShared(KernelOp kernel, const CostModel &costs) {
  auto product = dyn_cast_if_present<ContractionOp>(kernel.getAnchor());
  return product && kernel->hasAttr(extentsAttr) && product.getBatch() == 1 &&
         !costs.staysCached(tensorBytes(product.getRight().getType()));
}

/// Whether the last kernel gains by taking turns with the one before.
static bool isWorthBanding(const Chain &chain, const CostModel &costs) {
  KernelOp writer = chain.getKernels().drop_back().back();
  const Access &link = chain.getLink(chain.size() - 2);
  if (link.halo > link.count / minHalosPerTensor)
    return false;
  if (llvm::any_of(chain.getKernels(), [&](KernelOp kernel) {
        return needsPanelsShared(kernel, costs);
      }))
    return false;
  bool hasWindows =
      link.halo > 0 ||
      (chain.size() == 2 &&
       isa<VectorsAttr>(writer.getScheduleAttr().getNests().front()));
  if (hasWindows && tensorBytes(writer.getType()) <=
                        minCachesPerImage * costs.machine.cacheBytes)
    return false;
  return chain.steps() <= maxSteps &&
         leastHeight(chain, costs) * minBands <= chain.steps();
}

static Chain growChain(KernelOp first, const CostModel &costs) {
  Chain chain;
  if (costs.staysCached(tensorBytes(first.getType())) || !chain.append(first) ||
      chain.steps() > maxSteps)
    return chain;
  while (chain.size() < maxChain) {
    KernelOp last = chain.getKernels().back();
    if (costs.staysCached(tensorBytes(last.getType())) || !last->hasOneUse())
      break;
    auto next = dyn_cast<KernelOp>(*last->user_begin());
    Chain longer = chain;
    if (!next || next->getBlock() != first->getBlock() ||
        !longer.append(next) || !isWorthBanding(longer, costs))
      break;
    chain = std::move(longer);
  }
  return chain;
}

/// About the highest bands that fit in the cache, or else the lowest.
static int64_t chooseHeight(const Chain &chain, const CostModel &costs) {
  double bytesPerStep = 0;
  int64_t room = costs.machine.cacheBytes / 2;
  for (size_t i = 0; i + 1 < chain.size(); ++i) {
    const Access &link = chain.getLink(i);
    KernelOp kernel = chain.getKernels()[i];
    int64_t bytes = elementBytes(elementOf(kernel));
    bytesPerStep += static_cast<double>(link.count) * bytes / chain.steps();
    room -= link.halo * bytes;
  }
  int64_t least = leastHeight(chain, costs);
  int64_t most = std::clamp(static_cast<int64_t>(room / bytesPerStep), least,
                            chain.steps() / minBands);
  // Whole steps of the kernel before the last make all bands alike.
  int64_t each =
      divideCeilSigned(chain.steps(), chain.getSweep(chain.size() - 2).steps());
  return most - most % each >= least ? most - most % each : most;
}

/// A ring for at least `live` elements of the result of kernel `i`. Positions
/// wrap at less cost if it holds whole rows and steps of writer and reader.
static int64_t chooseRing(const Chain &chain, size_t i, int64_t live) {
  const Sweep &writer = chain.getSweep(i);
  Shape lengths(writer.write->starts.getStrides());
  lengths.append(Shape(chain.getLink(i).starts.getStrides()));
  lengths.push_back(chain.getLink(i).starts.innerStride() *
                    chain.getSweep(i + 1).firstRows.innerStride());
  lengths.push_back(writer.write->starts.innerStride() *
                    writer.firstRows.innerStride());
  int64_t unit = 1;
  for (int64_t length : lengths)
    if (length / std::gcd(unit, length) <= live / unit)
      unit = std::lcm(unit, length);
  return static_cast<int64_t>(llvm::alignTo(live, unit));
}

/// Each task computes anew the halos before its first band. With this many
/// tasks, that is as much work as its own share.
static int64_t mostTasks(const Chain &chain) {
  HostArithmetic b;
  int64_t middle = chain.steps() / 2;
  int64_t repeated =
      chain.ends(b, middle).front() - chain.beginnings(b, middle).front();
  return std::max<int64_t>(
      chain.getSweep(0).steps() / std::max<int64_t>(repeated, 1), 1);
}

/// Gives the parts their rings. They use the start of the scratch memory one
/// after the other, and the rings follow.
static ScheduleAttr scheduleBands(const Chain &chain, int64_t height) {
  int64_t bands = divideCeilSigned(chain.steps(), height);
  int64_t scratchBytes = 0;
  int64_t tasks = 0;
  for (KernelOp kernel : chain.getKernels()) {
    scratchBytes =
        std::max(scratchBytes, kernel.getScheduleAttr().getScratch());
    tasks += kernel.getScheduleAttr().getTasks();
  }

  SmallVector<int64_t> live = chain.liveCounts(height);
  SmallVector<int64_t> offsets;
  Value previous;
  int64_t previousRing = 0;
  for (size_t i = 0; i < chain.size(); ++i) {
    KernelOp kernel = chain.getKernels()[i];
    int64_t ring = i < live.size() ? chooseRing(chain, i, live[i]) : 0;
    SmallVector<int64_t> rings = {ring};
    for (Value input : kernel.getInputs())
      rings.push_back(input == previous ? previousRing : 0);
    kernel.setRings(rings);
    kernel.setBand(divideCeilSigned(chain.getSweep(i).steps(), bands));
    if (ring > 0)
      offsets.push_back(scratchBytes);
    scratchBytes +=
        llvm::alignTo(ring * elementBytes(elementOf(kernel)), bufferAlignment);
    previous = kernel;
    previousRing = ring;
  }
  MLIRContext *context = previous.getContext();
  return ScheduleAttr::get(context, BandsAttr::get(context, height, offsets), 0,
                           std::min({tasks, bands, mostTasks(chain)}),
                           scratchBytes, false);
}

static KernelOp nest(const Chain &chain, int64_t height) {
  KernelOp last = chain.getKernels().back();
  OpBuilder b(last);
  auto outer = KernelOp::create(
      b, last.getLoc(), last.getType(), ValueRange(), ArrayRef<int64_t>(),
      false, 0, 0, ArrayRef<int64_t>(), scheduleBands(chain, height));
  last.replaceAllUsesWith(outer.getResult());
  Block *body = b.createBlock(&outer.getBody());
  int64_t bands = divideCeilSigned(chain.steps(), height);
  IRMapping inputs;
  for (KernelOp kernel : chain.getKernels()) {
    kernel->moveBefore(body, body->end());
    for (OpOperand &operand : kernel->getOpOperands()) {
      Value input = operand.get();
      if (input.getParentBlock() == body)
        continue;
      if (!inputs.contains(input)) {
        outer.getInputsMutable().append(input);
        inputs.map(input, body->addArgument(input.getType(), input.getLoc()));
      }
      operand.set(inputs.lookup(input));
    }
  }
  YieldOp::create(b, last.getLoc(), last.getResult());
  remarkDone(outer.getLoc(), "band-kernels",
             "{0} kernels take turns on {1} bands for '{2}'", chain.size(),
             bands, nameLayers(outer));
  return outer;
}

namespace {
struct BandKernels : gcomp::impl::BandKernelsBase<BandKernels> {
  using Base::Base;

  void runOnOperation() override {
    CostModel costs(*machine);
    SmallVector<KernelOp> kernels;
    getOperation().walk([&](KernelOp kernel) { kernels.push_back(kernel); });
    for (KernelOp kernel : kernels) {
      if (kernel.getBand())
        continue;
      Chain chain = growChain(kernel, costs);
      if (chain.size() > 1 &&
          failed(nest(chain, chooseHeight(chain, costs)).verifySchedule()))
        return signalPassFailure();
    }
  }
};
} // namespace
