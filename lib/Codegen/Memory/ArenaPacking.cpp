//===- ArenaPacking.cpp - Places buffers by their lifetimes ---------------===//
//
// The largest buffer goes first, and each takes the lowest gap that is free for
// its whole life. If that wastes much, those that ended up highest go first in
// another round.
//
// A segment tree over time finds what is taken. Its nodes hold merged address
// ranges, so that many buffers alive at once cost no more than a few. Thousands
// of interleaved lifetimes still make the search quadratic, so it has a budget,
// after which the rest are placed in one sweep over time.
//
//===----------------------------------------------------------------------===//

#include "Memory/ArenaPacking.h"

#include "Memory/Ranges.h"

#include "gcomp/Codegen/Program.h"

#include <algorithm>
#include <numeric>

namespace gcomp {

/// An arena that exceeds the bytes in use by this fraction is small enough.
constexpr int64_t wasteFraction = 16;
/// Later rounds seldom gain anything.
constexpr int maxRounds = 16;
/// Gaps that turn out to be taken; this many cost about half a second.
constexpr int64_t maxMisses = 1'000'000;
/// In the sweep, a buffer may take the place of one up to this fraction larger.
constexpr int64_t sizesPerDoubling = 8;

namespace {
class Occupancy {
public:
  Occupancy(int64_t steps, int64_t &misses)
      : steps(steps), nodes(2 * steps), misses(misses) {}

  /// The lowest offset at which `buffer` meets nothing.
  int64_t findGap(const ArenaBuffer &buffer);
  void take(const ArenaBuffer &buffer);

private:
  struct Node {
    /// Taken during all of the node's steps, and during any of them.
    Ranges always, sometimes;
  };
  using Visitor = llvm::function_ref<void(Node &, bool covered)>;

  /// Visits the fewest nodes that cover the buffer's life, and their ancestors.
  void visit(const ArenaBuffer &buffer, Visitor visitor, int64_t node,
             int64_t begin, int64_t end);

  int64_t steps;
  std::vector<Node> nodes;
  int64_t &misses;
};
} // namespace

void Occupancy::visit(const ArenaBuffer &buffer, Visitor visitor, int64_t node,
                      int64_t begin, int64_t end) {
  if (buffer.last < begin || buffer.first >= end)
    return;
  bool covered = buffer.first <= begin && buffer.last >= end - 1;
  visitor(nodes[node], covered);
  if (covered)
    return;
  int64_t middle = (begin + end) / 2;
  visit(buffer, visitor, node + 1, begin, middle);
  visit(buffer, visitor, node + 2 * (middle - begin), middle, end);
}

int64_t Occupancy::findGap(const ArenaBuffer &buffer) {
  llvm::SmallVector<const Ranges *> taken;
  visit(
      buffer,
      [&](Node &node, bool covered) {
        taken.push_back(covered ? &node.sometimes : &node.always);
      },
      0, 0, steps);
  int64_t offset = 0;
  for (bool moved = true; std::exchange(moved, false);) {
    for (const Ranges *ranges : taken) {
      auto after = ranges->lower_bound(offset + buffer.bytes);
      if (after != ranges->begin() && std::prev(after)->second > offset) {
        offset = std::prev(after)->second;
        moved = true;
        ++misses;
      }
    }
  }
  return offset;
}

void Occupancy::take(const ArenaBuffer &buffer) {
  visit(
      buffer,
      [&](Node &node, bool covered) {
        addRange(node.sometimes, buffer.offset, buffer.offset + buffer.bytes);
        if (covered)
          addRange(node.always, buffer.offset, buffer.offset + buffer.bytes);
      },
      0, 0, steps);
}

/// Places `buffers` from `size` up, each where a dead one of like size lay if
/// there is one, and returns the new size.
static int64_t sweep(llvm::MutableArrayRef<ArenaBuffer *> buffers,
                     int64_t size) {
  llvm::sort(buffers, [](const ArenaBuffer *a, const ArenaBuffer *b) {
    return std::pair(a->first, a) < std::pair(b->first, b);
  });
  // For each size of place, the offsets by the last step of their buffers.
  std::map<int64_t, std::multimap<int64_t, int64_t>> places;
  for (ArenaBuffer *buffer : buffers) {
    int64_t unit = llvm::bit_floor<uint64_t>(buffer->bytes) / sizesPerDoubling;
    int64_t bytes = llvm::alignTo(buffer->bytes, unit);
    auto &offsets = places[bytes];
    if (!offsets.empty() && offsets.begin()->first < buffer->first)
      buffer->offset = offsets.extract(offsets.begin()).mapped();
    else
      buffer->offset = std::exchange(size, size + bytes);
    offsets.emplace(buffer->last, buffer->offset);
  }
  return size;
}

/// Places the buffers in the order given, and returns the size of the arena.
static int64_t place(llvm::MutableArrayRef<ArenaBuffer *> order, int64_t steps,
                     int64_t &misses) {
  Occupancy occupancy(steps, misses);
  int64_t size = 0;
  while (!order.empty() && misses < maxMisses) {
    ArenaBuffer *buffer = order.consume_front();
    buffer->offset = occupancy.findGap(*buffer);
    occupancy.take(*buffer);
    size = std::max(size, buffer->offset + buffer->bytes);
  }
  return sweep(order, size);
}

/// The most bytes in use at one step, which no placement can beat.
static int64_t findPeak(llvm::ArrayRef<ArenaBuffer> buffers, int64_t steps) {
  std::vector<int64_t> live(steps + 1);
  for (const ArenaBuffer &buffer : buffers) {
    live[buffer.first] += buffer.bytes;
    live[buffer.last + 1] -= buffer.bytes;
  }
  std::partial_sum(live.begin(), live.end(), live.begin());
  return *llvm::max_element(live);
}

int64_t packArena(llvm::MutableArrayRef<ArenaBuffer> buffers) {
  int64_t steps = 1;
  for (ArenaBuffer &buffer : buffers) {
    buffer.bytes = llvm::alignTo(buffer.bytes, bufferAlignment);
    steps = std::max(steps, buffer.last + 1);
  }
  std::vector<ArenaBuffer> trial(buffers.begin(), buffers.end());
  std::vector<ArenaBuffer *> order;
  for (ArenaBuffer &buffer : trial)
    if (buffer.bytes > 0)
      order.push_back(&buffer);
  llvm::sort(order, [](const ArenaBuffer *a, const ArenaBuffer *b) {
    return std::pair(-a->bytes, a) < std::pair(-b->bytes, b);
  });

  int64_t peak = findPeak(buffers, steps);
  int64_t goal = peak + peak / wasteFraction;
  int64_t best = INT64_MAX;
  int64_t misses = 0;
  for (int round = 0; round < maxRounds && best > goal && misses < maxMisses;
       ++round) {
    if (int64_t size = place(order, steps, misses); size < best) {
      best = size;
      llvm::copy(trial, buffers.begin());
    }
    auto isHigh = [&](const ArenaBuffer *buffer) {
      return buffer->offset + buffer->bytes > goal;
    };
    auto high = llvm::to_vector(llvm::make_filter_range(order, isHigh));
    llvm::erase_if(order, isHigh);
    order.insert(order.begin(), high.begin(), high.end());
  }
  return best;
}

} // namespace gcomp
