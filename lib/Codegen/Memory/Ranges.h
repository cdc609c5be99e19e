//===- Ranges.h - Sets of addresses or times --------------------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_MEMORY_RANGES_H
#define GCOMP_LIB_CODEGEN_MEMORY_RANGES_H

#include <algorithm>
#include <cstdint>
#include <map>

namespace gcomp {

/// Disjoint ranges, from start to end.
using Ranges = std::map<int64_t, int64_t>;

/// Joins the new range with all that it touches.
inline void addRange(Ranges &ranges, int64_t start, int64_t end) {
  auto next = ranges.upper_bound(end);
  while (next != ranges.begin() && std::prev(next)->second >= start) {
    start = std::min(start, std::prev(next)->first);
    end = std::max(end, std::prev(next)->second);
    ranges.erase(std::prev(next));
  }
  ranges.emplace_hint(next, start, end);
}

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_MEMORY_RANGES_H
