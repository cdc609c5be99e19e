//===- LoopNest.cpp - Walks several strided arrays in step ----------------===//

#include "LoopNest.h"

using namespace mlir;

namespace gcomp::graph {

SmallVector<Loop> makeLoops(ArrayRef<int64_t> shape, ArrayRef<Shape> strides) {
  SmallVector<Loop> loops;
  for (auto [axis, size] : llvm::enumerate(shape)) {
    if (size == 1)
      continue;
    Loop loop{size};
    bool continues = !loops.empty();
    for (auto [array, list] : llvm::enumerate(strides)) {
      loop.strides[array] = list[axis];
      continues = continues && loops.back().strides[array] == list[axis] * size;
    }
    if (continues)
      loop.trips *= loops.pop_back_val().trips;
    loops.push_back(loop);
  }
  if (loops.empty())
    loops.emplace_back();
  return loops;
}

void runLoops(ArrayRef<Loop> loops,
              function_ref<void(const Loop::Offsets &)> body) {
  int64_t total = 1;
  for (const Loop &loop : loops)
    total *= loop.trips;
  Shape position(loops.size(), 0);
  Loop::Offsets offsets = {};
  for (int64_t trip = 0; trip < total; ++trip) {
    body(offsets);
    for (size_t depth = loops.size(); depth-- > 0;) {
      const Loop &loop = loops[depth];
      bool wraps = position[depth] + 1 == loop.trips;
      int64_t move = wraps ? -position[depth] : 1;
      position[depth] += move;
      for (size_t array = 0; array < offsets.size(); ++array)
        offsets[array] += move * loop.strides[array];
      if (!wraps)
        break;
    }
  }
}

} // namespace gcomp::graph
