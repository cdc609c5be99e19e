# What is installed beside the programs, and the Debian package.

include(CMakePackageConfigHelpers)

# Installs files, and copies them to the same place in the build tree, which
# thereby works as an installation. gcomp finds them relative to itself.
function(gcomp_install_files folder)
  foreach(file ${ARGN})
    configure_file(${file} ${PROJECT_BINARY_DIR}/${folder}/ COPYONLY)
  endforeach()
  install(FILES ${ARGN} DESTINATION ${folder})
endfunction()

set(runtime ${PROJECT_SOURCE_DIR}/include/gcomp/Runtime)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/cmake/gcomp)
write_basic_package_version_file(gcompConfigVersion.cmake
  COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
gcomp_install_files(include/gcomp
  ${runtime}/gcomp_context.h ${runtime}/gcomp_pool.h gcomp.mk)
gcomp_install_files(lib/cmake/gcomp
  gcompConfig.cmake gcompDepfile.cmake
  ${CMAKE_CURRENT_BINARY_DIR}/gcompConfigVersion.cmake)

install(FILES gcomp.1 DESTINATION share/man/man1)
install(FILES gcomp.bash DESTINATION share/bash-completion/completions
  RENAME gcomp)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/gcomp)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The gcomp project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY
  "compiler from neural networks to object files")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "gcomp compiles an ONNX model or a JSON graph to an object file and a C\n"
  "header, for x86-64 or ARM. The result needs no runtime library.")
string(CONCAT CPACK_DEBIAN_PACKAGE_DESCRIPTION
  ${CPACK_DEBIAN_PACKAGE_DESCRIPTION})
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | c-compiler, libc6-dev")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
