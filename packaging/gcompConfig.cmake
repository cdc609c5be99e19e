# find_package(gcomp) defines the program gcomp::gcomp, the library gcomp::pool
# for gcomp_pool.h, and
#
#   gcomp_add_model(<target> <model> [NAME <prefix>] [CPU <name>]
#                   [TARGET <triple>] [OPTIONS <gcomp option>...])
#
# which makes a static library of a model. What links to it can include
# <prefix>.h. The prefix is the name of the target by default.

if(CMAKE_VERSION VERSION_LESS 3.20)
  set(gcomp_FOUND FALSE)
  set(gcomp_NOT_FOUND_MESSAGE "gcomp needs CMake 3.20 or later")
  return()
endif()
cmake_policy(VERSION 3.20)

if(NOT TARGET gcomp::gcomp)
  get_filename_component(_gcomp_root "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_gcomp_root "${_gcomp_root}/../../.." ABSOLUTE)
  add_executable(gcomp::gcomp IMPORTED)
  set_target_properties(gcomp::gcomp PROPERTIES
    IMPORTED_LOCATION "${_gcomp_root}/bin/gcomp")
  add_library(gcomp::pool INTERFACE IMPORTED)
  set_target_properties(gcomp::pool PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_gcomp_root}/include/gcomp"
    INTERFACE_LINK_LIBRARIES -pthread)
  unset(_gcomp_root)
endif()

function(gcomp_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "NAME;CPU;TARGET" "OPTIONS")
  if(NOT DEFINED arg_NAME)
    string(MAKE_C_IDENTIFIER "${target}" arg_NAME)
  endif()
  set(language CXX)
  if(CMAKE_C_COMPILER_LOADED)
    set(language C)
  endif()

  set(options ${arg_UNPARSED_ARGUMENTS} ${arg_OPTIONS})
  if(DEFINED arg_TARGET)
    list(APPEND options --target ${arg_TARGET})
  elseif(CMAKE_${language}_COMPILER_TARGET)
    list(APPEND options --target ${CMAKE_${language}_COMPILER_TARGET})
  elseif(CMAKE_CROSSCOMPILING)
    execute_process(COMMAND "${CMAKE_${language}_COMPILER}" -dumpmachine
      OUTPUT_VARIABLE triple OUTPUT_STRIP_TRAILING_WHITESPACE
      COMMAND_ERROR_IS_FATAL ANY)
    list(APPEND options --target ${triple})
  endif()
  if(DEFINED arg_CPU)
    list(APPEND options --cpu ${arg_CPU})
  endif()

  get_filename_component(model "${model}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.gcomp")
  set(stem "${folder}/${arg_NAME}")
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(OUTPUT "${stem}.o" "${stem}.h"
    COMMAND gcomp::gcomp "${model}" -o "${stem}.o" -MF "${stem}.d" ${options}
    COMMAND "${CMAKE_COMMAND}" "-DDEPFILE=${stem}.d"
      "-DGENERATOR=${CMAKE_GENERATOR}"
      -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/gcompDepfile.cmake"
    DEPENDS "${model}" gcomp::gcomp
    DEPFILE "${stem}.d"
    COMMENT "Compiling model ${arg_NAME}"
    VERBATIM)
  add_library(${target} STATIC "${stem}.o" "${stem}.h")
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE ${language})
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${folder}>")
  target_link_libraries(${target} INTERFACE m)
endfunction()
