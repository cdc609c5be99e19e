# How gcomp's own libraries, tools and TableGen outputs are built.

# Assertions stay on in every build type: a wrong object file costs more than
# the checks do. Nearly all compile time is spent inside LLVM, so -O1 is enough.
set(CMAKE_CXX_FLAGS_RELEASE -O1)

add_library(GcompOptions INTERFACE)
target_include_directories(GcompOptions INTERFACE
  ${PROJECT_SOURCE_DIR}/include)
target_include_directories(GcompOptions SYSTEM INTERFACE
  ${PROJECT_BINARY_DIR}/include ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_compile_options(GcompOptions INTERFACE
  -Wall -Wextra -Wno-unused-parameter -ffp-contract=off
  $<$<BOOL:${GCOMP_WERROR}>:-Werror>)
if(GCOMP_STATIC)
  include(GcompStatic)
else()
  target_link_libraries(GcompOptions INTERFACE MLIR LLVM)
endif()

include(GcompPrecompiledHeader)

# gcomp_tablegen(<target> <input.td> <output> <mlir-tblgen flags>...)
# Adds a generated file to <target>, which is created on first use.
function(gcomp_tablegen target input output)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(OUTPUT ${path}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${ARGN} ${includes}
            -I${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR}/${input}
            --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${input}
    DEPFILE ${path}.d)
  if(NOT TARGET ${target})
    add_custom_target(${target})
  endif()
  target_sources(${target} PRIVATE ${path})
endfunction()

# gcomp_add_library(<name> <libraries it uses>...)
# A static library of every source file in and below the current folder.
function(gcomp_add_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC GcompOptions ${ARGN})
  target_compile_options(${name} PRIVATE ${GCOMP_PCH_OPTIONS})
  add_dependencies(${name} GcompGenerated)
endfunction()

# gcomp_embed_text(<target> <files>...)
# Lets the target's sources include "<file name>.inc" as a string literal.
function(gcomp_embed_text target)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  foreach(file ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    cmake_path(GET file FILENAME name)
    file(READ ${file} text)
    file(CONFIGURE OUTPUT ${folder}/${name}.inc
      CONTENT "R\"embedded(@text@)embedded\"" @ONLY)
  endforeach()
  target_include_directories(${target} PRIVATE ${folder})
endfunction()
