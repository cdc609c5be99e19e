//===- ArenaPackingTest.cpp - Placement against a search of all offsets ---===//

#include "Memory/ArenaPacking.h"

#include "gcomp/Codegen/Program.h"

#include <catch2/catch.hpp>

#include <algorithm>
#include <random>
#include <vector>

using namespace gcomp;

static bool collide(const ArenaBuffer &a, const ArenaBuffer &b) {
  return std::max(a.first, b.first) <= std::min(a.last, b.last) &&
         std::max(a.offset, b.offset) <
             std::min(a.offset + a.bytes, b.offset + b.bytes);
}

static std::vector<ArenaBuffer> sampleBuffers(unsigned seed) {
  std::mt19937 engine(seed);
  auto below = [&](int64_t end) {
    return static_cast<int64_t>(engine() % end);
  };
  int64_t steps = 1 + below(40);
  std::vector<ArenaBuffer> buffers;
  for (int64_t count = below(30); count > 0; --count) {
    int64_t first = below(steps);
    buffers.push_back({.bytes = below(8) == 0 ? 0 : below(600),
                       .first = first,
                       .last = first + below(1 + below(steps))});
  }
  return buffers;
}

TEST_CASE("each buffer takes the lowest place that is free for its life") {
  for (unsigned seed = 0; seed < 500; ++seed) {
    CAPTURE(seed);
    std::vector<ArenaBuffer> given = sampleBuffers(seed);
    std::vector<ArenaBuffer> placed = given;
    int64_t size = packArena(placed);

    int64_t end = 0;
    for (auto [asked, buffer] : llvm::zip_equal(given, placed)) {
      REQUIRE(buffer.bytes >= asked.bytes);
      REQUIRE(buffer.bytes < asked.bytes + bufferAlignment);
      const ArenaBuffer *self = &buffer;
      ArenaBuffer moved = buffer;
      moved.offset = 0;
      while (llvm::any_of(placed, [&](const ArenaBuffer &other) {
        return &other != self && collide(other, moved);
      }))
        moved.offset += bufferAlignment;
      REQUIRE(buffer.offset == moved.offset);
      end = std::max(end, buffer.offset + buffer.bytes);
    }
    REQUIRE(size == end);
  }
}

TEST_CASE("a chain takes little more than its two largest neighbours") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 engine(seed);
    std::vector<ArenaBuffer> buffers;
    int64_t previous = 0;
    int64_t peak = 0;
    for (int64_t step = 0; step < 4 + (seed % 40); ++step) {
      auto bytes = static_cast<int64_t>(1 + (engine() % 100)) * bufferAlignment;
      buffers.push_back({.bytes = bytes, .first = step, .last = step + 1});
      peak = std::max(peak, std::exchange(previous, bytes) + bytes);
    }
    REQUIRE(packArena(buffers) <= peak * 5 / 4);
  }
}

TEST_CASE("an arena may pass 32 bits") {
  constexpr int64_t large = int64_t{1} << 39;
  std::vector<ArenaBuffer> buffers = {{.bytes = large, .first = 0, .last = 1},
                                      {.bytes = large, .first = 1, .last = 2},
                                      {.bytes = large, .first = 2, .last = 3}};
  CHECK(packArena(buffers) == 2 * large);
}

TEST_CASE("many interleaved lifetimes are placed apart, and fairly tightly") {
  constexpr int64_t count = 20'000;
  std::mt19937 engine(GENERATE(0));
  std::vector<ArenaBuffer> buffers;
  buffers.reserve(count);
  for (int64_t step = 0; step < count; ++step)
    buffers.push_back(
        {.bytes = static_cast<int64_t>(1 + (engine() % 40)) * bufferAlignment,
         .first = step,
         .last = step + static_cast<int64_t>(engine() % (count / 4))});
  int64_t size = packArena(buffers);

  // The last step of whatever has each cache line so far.
  std::vector<int64_t> takenUntil(size / bufferAlignment, -1);
  std::vector<int64_t> freed(2 * count);
  int64_t live = 0;
  int64_t peak = 0;
  int64_t faults = 0;
  for (const ArenaBuffer &buffer : buffers) {
    faults += buffer.offset % bufferAlignment;
    for (int64_t at = 0; at < buffer.bytes; at += bufferAlignment)
      if (std::exchange(takenUntil.at((buffer.offset + at) / bufferAlignment),
                        buffer.last) >= buffer.first)
        ++faults;
    freed[buffer.last + 1] += buffer.bytes;
    live += buffer.bytes - freed[buffer.first];
    peak = std::max(peak, live);
  }
  CHECK(faults == 0);
  CHECK(size <= peak * 5 / 4);
}
