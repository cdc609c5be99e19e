//===- BandKernels.cpp - Keeps large tensors in cache ---------------------===//
//
// A kernel's tasks are consecutive shares of its work. Where share i of one
// kernel writes just the band of a tensor that share i of the next reads, the
// two can take turns, and the tensor never needs more memory than one band.
//
//===----------------------------------------------------------------------===//

#include "KernelOps.h"

#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Support/Remarks.h"

#include "mlir/IR/IRMapping.h"

namespace gcomp {
#define GEN_PASS_DEF_BANDKERNELS
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;

/// Bands are all that threads can share, so there must be enough of them.
constexpr int64_t minBands = 12;
/// A band's number times a kernel's units of work must not overflow.
constexpr int64_t maxBands = int64_t{1} << 20;
/// Each band reads all of a product's right operand. These many rows hide the
/// time that takes from a cache, and from memory.
constexpr int64_t minRowsForCached = 12;
constexpr int64_t minRowsForStreamed = 96;
/// The tensors between more kernels would push each other out of the cache.
constexpr size_t maxChain = 4;

namespace {
/// How the work of a kernel divides: into `outer` parts of `rows` each.
struct Banding {
  int64_t outer = 1, rows = 1, minRows = 1;
  /// The inputs that are read, and whether the result is written, in that
  /// order.
  SmallVector<int64_t> inOrder;
  bool writesInOrder = false;

  bool allows(int64_t bands) const {
    if (outer % bands == 0)
      return true;
    return bands % outer == 0 && rows % (bands / outer) == 0 &&
           rows / (bands / outer) >= minRows;
  }
};
} // namespace

/// The number of the input that `operand` is, if nothing else reads that.
static SmallVector<int64_t> soleInput(Value operand) {
  while (operand.hasOneUse()) {
    if (auto input = dyn_cast<BlockArgument>(operand))
      return {input.getArgNumber()};
    auto view = operand.getDefiningOp<ViewOp>();
    if (!view || !view.isReshape())
      break;
    operand = view.getSource();
  }
  return {};
}

static Banding bandProduct(KernelOp kernel, ContractionOp matmul,
                           const Machine &machine) {
  Value left = matmul.getLeft();
  Banding banding = {shapeOf(matmul)[0], shapeOf(matmul)[1], 0, soleInput(left),
                     !findPermutation(matmul, kernel.getRoot())};
  if (hasInterleavedBatch(matmul, kernel.getRoot())) {
    banding.outer = 1;
    banding.writesInOrder = true;
    if (left.hasOneUse())
      banding.inOrder = soleInput(left.getDefiningOp<ViewOp>().getSource());
  }
  int64_t bytes = matmul.getBatch() * matmul.getK() * matmul.getN() *
                  elementBytes(elementOf(matmul.getRight())) / banding.outer;
  banding.minRows = bytes <= machine.cacheBytes       ? minRowsForCached
                    : bytes <= 4 * machine.cacheBytes ? 2 * minRowsForCached
                                                      : minRowsForStreamed;
  return banding;
}

static std::optional<Banding> findBanding(KernelOp kernel,
                                          const Machine &machine) {
  Value root = kernel.getRoot();
  auto patchesOf = [](Value patches) {
    return product(shapeOf(patches).take_front(3));
  };
  std::optional<Banding> banding;
  for (Operation &op : kernel.getBody().front()) {
    if (auto matmul = dyn_cast<ContractionOp>(op))
      banding = bandProduct(kernel, matmul, machine);
    else if (llvm::isa<WinogradInputOp>(op))
      banding = {1, patchesOf(root), 1, {}, true};
    else if (auto output = dyn_cast<WinogradOutputOp>(op))
      banding = {1, patchesOf(output.getPatches()), 1,
                 soleInput(output.getPatches()), false};
    else if (kernel.getRow() && rowLengthOf(&op) == kernel.getRow())
      banding = {1, countOf(op.getResult(0)), 1,
                 llvm::to_vector(kernel.getReusable()), true};
  }
  if (banding && root.getDefiningOp<PadOp>())
    banding->writesInOrder = false;
  return banding;
}

namespace {
struct Chain {
  SmallVector<KernelOp> kernels;
  /// The numbers of bands that suit them all, ascending.
  SmallVector<int64_t> candidates;
};
} // namespace

static SmallVector<int64_t> divisorsOf(int64_t number) {
  SmallVector<int64_t> divisors;
  for (int64_t i = 1; i * i <= number; ++i)
    if (number % i == 0)
      divisors.append({i, number / i});
  llvm::sort(divisors);
  return divisors;
}

static Chain growChain(KernelOp first, const Machine &machine) {
  Chain chain = {{first}, {}};
  auto isLarge = [&](KernelOp kernel) {
    return tensorBytes(kernel.getType()) > machine.cacheBytes / 2;
  };
  std::optional<Banding> banding =
      isLarge(first) ? findBanding(first, machine) : std::nullopt;
  if (!banding)
    return chain;
  for (int64_t bands : divisorsOf(banding->outer * banding->rows))
    if (bands >= minBands && bands <= maxBands && banding->allows(bands))
      chain.candidates.push_back(bands);

  for (KernelOp last = first; chain.kernels.size() < maxChain;) {
    if (!banding->writesInOrder || !isLarge(last) || !last->hasOneUse())
      break;
    OpOperand &use = *last->use_begin();
    auto next = dyn_cast<KernelOp>(use.getOwner());
    if (!next || next->getBlock() != first->getBlock() || next.getBands())
      break;
    banding = findBanding(next, machine);
    if (!banding ||
        !llvm::is_contained(banding->inOrder, use.getOperandNumber()))
      break;
    auto candidates =
        llvm::filter_to_vector(chain.candidates, [&](int64_t bands) {
          return banding->allows(bands);
        });
    if (candidates.empty())
      break;
    chain.candidates = std::move(candidates);
    chain.kernels.push_back(last = next);
  }
  return chain;
}

/// The fewest bands that fit in the cache, or else the most.
static int64_t chooseBands(const Chain &chain, const Machine &machine) {
  int64_t bytes = 0;
  for (KernelOp kernel : ArrayRef(chain.kernels).drop_back())
    bytes += tensorBytes(kernel.getType());
  for (int64_t bands : chain.candidates)
    if (bytes / bands <= machine.cacheBytes / 2)
      return bands;
  return chain.candidates.back();
}

static void nest(ArrayRef<KernelOp> kernels, int64_t bands) {
  KernelOp last = kernels.back();
  OpBuilder b(last);
  auto outer =
      KernelOp::create(b, last.getLoc(), last.getType(), ValueRange(),
                       ArrayRef<int64_t>(), false, 0, bands, ScheduleAttr());
  last.replaceAllUsesWith(outer.getResult());
  Block *body = b.createBlock(&outer.getBody());
  IRMapping inputs;
  for (KernelOp kernel : kernels) {
    kernel.setBands(bands);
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
             "{0} kernels take turns on {1} bands", kernels.size(), bands);
}

namespace {
struct BandKernels : gcomp::impl::BandKernelsBase<BandKernels> {
  using Base::Base;

  void runOnOperation() override {
    const Machine &info = *machine;
    SmallVector<KernelOp> kernels;
    getOperation().walk([&](KernelOp kernel) { kernels.push_back(kernel); });
    for (KernelOp kernel : kernels) {
      if (kernel.getBands())
        continue;
      Chain chain = growChain(kernel, info);
      if (chain.kernels.size() > 1)
        nest(chain.kernels, chooseBands(chain, info));
    }
  }
};
} // namespace
