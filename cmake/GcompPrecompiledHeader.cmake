# Precompiles the MLIR headers that nearly every file includes, and sets
# GCOMP_PCH_OPTIONS to the flags that use the result.
#
# target_precompile_headers() would tie the header to one build tree, and ccache
# could then share nothing between checkouts. This one is named after all that
# it depends on, so any number of trees can share a GCOMP_PCH_DIR.

set(GCOMP_PCH_DIR ${PROJECT_BINARY_DIR}/pch CACHE PATH
  "Where the precompiled header is kept; empty to build without one")

set(GCOMP_PCH_OPTIONS "")
if(NOT GCOMP_PCH_DIR OR NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  return()
endif()

block(PROPAGATE GCOMP_PCH_OPTIONS)
  set(source ${CMAKE_CURRENT_LIST_DIR}/Precompiled.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  string(TOUPPER ${CMAKE_BUILD_TYPE} type)
  separate_arguments(flags UNIX_COMMAND
    "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}} -std=c++20 -ffp-contract=off")
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE includes)
  file(READ ${source} text)
  file(TIMESTAMP ${CMAKE_CXX_COMPILER} compilerTime)
  string(MD5 key "${text} ${flags} ${includes} ${compilerTime} ${LLVM_VERSION}")

  set(header ${GCOMP_PCH_DIR}/${key}.h)
  if(NOT EXISTS ${header}.pch)
    message(STATUS "Precompiling MLIR headers")
    file(WRITE ${header} "${text}")
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${flags} ${includes}
      -Xclang -fno-pch-timestamp -fpch-instantiate-templates
      -x c++-header ${header} -o ${header}.pch
      COMMAND_ERROR_IS_FATAL ANY)
  endif()
  set(GCOMP_PCH_OPTIONS "SHELL:-include-pch \"${header}.pch\"")
endblock()
