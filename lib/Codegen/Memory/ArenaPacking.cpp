//===- ArenaPacking.cpp - Places buffers by their lifetimes ---------------===//
//
// The largest buffer goes first, and each takes the lowest gap that is free for
// its whole life. A segment tree over time finds what is taken. Its nodes hold
// merged address ranges, so that many buffers alive at once cost no more than a
// few.
//
//===----------------------------------------------------------------------===//

#include "Memory/ArenaPacking.h"

#include "gcomp/Codegen/Program.h"

#include <map>

namespace gcomp {

namespace {
/// Disjoint address ranges, from start to end.
using Ranges = std::map<int64_t, int64_t>;

class Occupancy {
public:
  explicit Occupancy(int64_t steps) : steps(steps), nodes(2 * steps) {}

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
};
} // namespace

static void addRange(Ranges &ranges, int64_t start, int64_t end) {
  auto next = ranges.upper_bound(end);
  while (next != ranges.begin() && std::prev(next)->second >= start) {
    start = std::min(start, std::prev(next)->first);
    end = std::max(end, std::prev(next)->second);
    ranges.erase(std::prev(next));
  }
  ranges.emplace_hint(next, start, end);
}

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

int64_t packArena(llvm::MutableArrayRef<ArenaBuffer> buffers) {
  int64_t steps = 1;
  std::vector<ArenaBuffer *> order;
  for (ArenaBuffer &buffer : buffers) {
    buffer.bytes = llvm::alignTo(buffer.bytes, bufferAlignment);
    steps = std::max(steps, buffer.last + 1);
    if (buffer.bytes > 0)
      order.push_back(&buffer);
  }
  llvm::sort(order, [](const ArenaBuffer *a, const ArenaBuffer *b) {
    return std::pair(-a->bytes, a) < std::pair(-b->bytes, b);
  });

  Occupancy occupancy(steps);
  int64_t size = 0;
  for (ArenaBuffer *buffer : order) {
    buffer->offset = occupancy.findGap(*buffer);
    occupancy.take(*buffer);
    size = std::max(size, buffer->offset + buffer->bytes);
  }
  return size;
}

} // namespace gcomp
