//===- Fuzz.h - What each fuzzer does with an input -------------*- C++ -*-===//

#ifndef GCOMP_TEST_FUZZ_FUZZ_H
#define GCOMP_TEST_FUZZ_FUZZ_H

#include <string_view>

namespace gcomp {

void fuzzJSON(std::string_view bytes);
void fuzzText(std::string_view bytes);
void fuzzONNX(std::string_view bytes);
void fuzzNpy(std::string_view bytes);
void fuzzSafetensors(std::string_view bytes);

} // namespace gcomp

#endif // GCOMP_TEST_FUZZ_FUZZ_H
