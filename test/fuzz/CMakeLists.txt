# One libFuzzer program for each reader; scripts/fuzz.py runs them.
#
# They link instrumented copies of the readers and of the dialect's own code.
# The generated op classes and LLVM stay as they are, which keeps this quick.

string(APPEND CMAKE_CXX_FLAGS " -fsanitize=address,undefined,fuzzer-no-link"
  " -fno-sanitize=function,vptr -fno-sanitize-recover=all -gline-tables-only")
include(GcompPrecompiledHeader)

add_library(GcompFuzzed OBJECT Fuzz.cpp)
foreach(library GcompDialect GcompSupport GcompImport GcompImportJSON
                GcompImportText GcompImportONNX)
  get_target_property(sources ${library} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  list(FILTER sources EXCLUDE REGEX "/Graph/(Elementwise|Tensor|Control)Ops")
  target_sources(GcompFuzzed PRIVATE ${sources})
  foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS)
    set_property(TARGET GcompFuzzed APPEND PROPERTY ${property}
      $<TARGET_PROPERTY:${library},${property}>)
  endforeach()
  add_dependencies(GcompFuzzed ${library})
endforeach()
target_link_libraries(GcompFuzzed PUBLIC GcompImport)
target_compile_options(GcompFuzzed PRIVATE ${GCOMP_PCH_OPTIONS})
target_link_options(GcompFuzzed PUBLIC -fsanitize=fuzzer)

add_custom_target(fuzzers)
foreach(reader JSON Text ONNX Npy Safetensors)
  string(TOLOWER gcomp-fuzz-${reader} name)
  add_executable(${name} Main.cpp)
  target_compile_definitions(${name} PRIVATE GCOMP_FUZZ=fuzz${reader})
  target_link_libraries(${name} PRIVATE GcompFuzzed)
  add_dependencies(fuzzers ${name})
endforeach()
