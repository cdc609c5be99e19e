# find_package(gcomp) defines the program gcomp::gcomp, the library gcomp::pool
# for gcomp_pool.h, and
#
#   gcomp_add_model(<target> <model> [NAME <prefix>] [CPU <name>,...]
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
    INTERFACE_LINK_LIBRARIES "$<$<NOT:$<PLATFORM_ID:Windows,Generic>>:-pthread>")
  unset(_gcomp_root)
endif()

# Sets `triple` to the target of the compiler for `language`, unless that is this
# machine, and `cpu` to the core that its flags name on 32-bit ARM.
function(_gcomp_follow_toolchain language)
  set(triple "${CMAKE_${language}_COMPILER_TARGET}")
  if(APPLE AND CMAKE_OSX_ARCHITECTURES)
    if(CMAKE_OSX_ARCHITECTURES MATCHES ";")
      message(FATAL_ERROR "gcomp_add_model builds for one architecture; give "
        "TARGET, and join the libraries with lipo")
    endif()
    string(TOLOWER "${CMAKE_SYSTEM_NAME}" system)
    string(REPLACE darwin macos system "${system}")
    set(triple
      "${CMAKE_OSX_ARCHITECTURES}-apple-${system}${CMAKE_OSX_DEPLOYMENT_TARGET}")
    if(CMAKE_OSX_SYSROOT MATCHES "[Ss]imulator")
      string(APPEND triple -simulator)
    endif()
  elseif(MSVC AND NOT triple)
    set(triple x86_64-pc-windows-msvc)
    if(CMAKE_${language}_COMPILER_ARCHITECTURE_ID STREQUAL ARM64)
      set(triple aarch64-pc-windows-msvc)
    endif()
  elseif(CMAKE_CROSSCOMPILING AND NOT triple)
    execute_process(COMMAND "${CMAKE_${language}_COMPILER}" -dumpmachine
      OUTPUT_VARIABLE triple OUTPUT_STRIP_TRAILING_WHITESPACE
      COMMAND_ERROR_IS_FATAL ANY)
  endif()

  # GCC has one triple for all microcontrollers, and leaves the rest to flags.
  get_directory_property(flags COMPILE_OPTIONS)
  string(PREPEND flags "${CMAKE_${language}_FLAGS} ")
  set(cpu "")
  if(triple MATCHES "^(arm|thumb).*eabi")
    if(flags MATCHES "-mcpu=([-a-z0-9]+)")
      set(cpu ${CMAKE_MATCH_1})
    endif()
    if(flags MATCHES "-mfloat-abi=hard")
      string(REGEX REPLACE "eabi$" eabihf triple "${triple}")
    endif()
  endif()
  set(triple "${triple}" PARENT_SCOPE)
  set(cpu "${cpu}" PARENT_SCOPE)
endfunction()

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
  set(triple "${arg_TARGET}")
  set(cpu "")
  if(NOT triple)
    _gcomp_follow_toolchain(${language})
  endif()
  if(triple)
    list(APPEND options --target ${triple})
  endif()
  if(DEFINED arg_CPU)
    list(APPEND options --cpu ${arg_CPU})
  elseif(cpu)
    list(PREPEND options --cpu ${cpu})
  endif()

  get_filename_component(model "${model}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.gcomp")
  set(stem "${folder}/${arg_NAME}")
  set(object "${stem}.o")
  if(WIN32)
    set(object "${stem}.obj")
  endif()
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(OUTPUT "${object}" "${stem}.h"
    COMMAND gcomp::gcomp "${model}" -o "${object}" -MF "${stem}.d" ${options}
    COMMAND "${CMAKE_COMMAND}" "-DDEPFILE=${stem}.d"
      "-DGENERATOR=${CMAKE_GENERATOR}"
      -P "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/gcompDepfile.cmake"
    DEPENDS "${model}" gcomp::gcomp
    DEPFILE "${stem}.d"
    COMMENT "Compiling model ${arg_NAME}"
    VERBATIM)
  add_library(${target} STATIC "${object}" "${stem}.h")
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE ${language})
  target_include_directories(${target} INTERFACE "$<BUILD_INTERFACE:${folder}>")
  if(NOT WIN32)
    target_link_libraries(${target} INTERFACE m)
  endif()
endfunction()
