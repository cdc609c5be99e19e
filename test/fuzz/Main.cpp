//===- Main.cpp - libFuzzer's way in --------------------------------------===//

#include "Fuzz.h"

#include <cstddef>

// The build names the reader.
#ifndef GCOMP_FUZZ
#define GCOMP_FUZZ fuzzJSON
#endif

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name for it.
extern "C" int LLVMFuzzerTestOneInput(const char *data, std::size_t size) {
  gcomp::GCOMP_FUZZ({data, size});
  return 0;
}
