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
# machine, and `arm_flags` to its flags on 32-bit ARM.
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
  set(arm_flags "")
  if(triple MATCHES "^(arm|thumb).*eabi")
    set(arm_flags "${flags}")
    if(flags MATCHES "-mfloat-abi=hard")
      string(REGEX REPLACE "eabi$" eabihf triple "${triple}")
    endif()
  endif()
  set(triple "${triple}" PARENT_SCOPE)
  set(arm_flags "${arm_flags}" PARENT_SCOPE)
endfunction()

# Sets `cpu` to the core that `flags` name. gcomp uses all that a core can have,
# so if they take some of that away, it is a lesser core whose code runs there.
function(_gcomp_choose_arm_cpu triple flags)
  # Of each flag, the last counts.
  foreach(name cpu arch fpu)
    set(${name} "")
    if(flags MATCHES ".*-m${name}=([-+._a-z0-9]+)")
      set(${name} "${CMAKE_MATCH_1}")
    endif()
  endforeach()
  string(REGEX MATCHALL "\\+no[^+]+" lacks "${cpu}+${arch}")
  set(cause ${lacks})
  if(fpu)
    list(APPEND cause "-mfpu=${fpu}")
  endif()
  list(JOIN cause " " cause)
  # gcomp emits none of these.
  list(REMOVE_ITEM lacks +nocrypto +nocrc +nopacbti)
  string(REGEX REPLACE "\\+.*" "" cpu "${cpu}")
  set(core "${cpu}")
  if(NOT core AND triple MATCHES "v8\\.1-?m")
    set(core cortex-m55)
  elseif(NOT core AND triple MATCHES "v8-?m\\.main")
    set(core cortex-m33)
  endif()

  set(lesser "")
  set(missing "")
  if(NOT core MATCHES "^(cortex-m|star-mc|sc[0-9])" AND
     NOT triple MATCHES "v7e?-?m")
    list(REMOVE_ITEM lacks +nofp.dp)
    if(lacks OR NOT fpu MATCHES "^$|^auto$|neon")
      set(missing "gcomp needs NEON on this core")
    endif()
  elseif(NOT triple MATCHES "eabihf")
    # Such code uses neither the floating-point unit nor Helium.
    list(FILTER lacks EXCLUDE REGEX "^\\+no(fp|mve)")
    if(lacks)
      set(lesser cortex-m3)
    endif()
  else()
    set(others ${lacks})
    list(REMOVE_ITEM others +nofp.dp +nomve +nomve.fp)
    if(others OR NOT fpu MATCHES "^$|^auto$|^(fpv[45]|vfpv4|fp-armv8)")
      set(missing "for the hard-float ABI, gcomp needs the DSP extension and "
        "at least the unit fpv4-sp-d16")
    elseif(fpu MATCHES "fpv4")
      set(lesser cortex-m4)
    elseif(core STREQUAL "cortex-m7")
      if("+nofp.dp" IN_LIST lacks OR fpu MATCHES "-sp-")
        set(lesser cortex-m4)
      endif()
    elseif(core MATCHES "^(cortex-m(52|55|85)|star-mc3)$")
      if(lacks OR NOT fpu MATCHES "^$|^auto$|fullfp16-d16$")
        set(lesser cortex-m33)
      endif()
    endif()
  endif()

  if(missing)
    message(FATAL_ERROR "gcomp_add_model has no CPU for ${cause}: " ${missing}
      ". If the chip has that, name its core with CPU.")
  endif()
  if(lesser AND NOT lesser STREQUAL core)
    message(STATUS "gcomp: compiling for ${lesser} because of ${cause}")
    set(cpu ${lesser})
  endif()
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
  set(arm_flags "")
  if(NOT triple)
    _gcomp_follow_toolchain(${language})
  endif()
  if(triple)
    list(APPEND options --target ${triple})
  endif()
  if(DEFINED arg_CPU)
    list(APPEND options --cpu ${arg_CPU})
  elseif(NOT arm_flags STREQUAL "" AND NOT options MATCHES "(^|;)--cpu[;=]")
    _gcomp_choose_arm_cpu("${triple}" "${arm_flags}")
    if(cpu)
      list(APPEND options --cpu ${cpu})
    endif()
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
