add_executable(gcomp gcomp/gcomp.cpp)
target_link_libraries(gcomp PRIVATE GcompDriver)
target_compile_definitions(gcomp PRIVATE GCOMP_VERSION="${PROJECT_VERSION}")

add_executable(gcomp-opt gcomp-opt/gcomp-opt.cpp)
target_link_libraries(gcomp-opt PRIVATE GcompDriver)

add_executable(gcomp-onnx-ops gcomp-onnx-ops/gcomp-onnx-ops.cpp)
target_link_libraries(gcomp-onnx-ops PRIVATE GcompImportONNX)

# One search path for the build tree and an installation. To make room for a
# second, CMake would pad it with colons, which mean the working directory.
if(NOT GCOMP_STATIC)
  set_target_properties(gcomp gcomp-opt PROPERTIES
    INSTALL_RPATH ${LLVM_LIBRARY_DIR} BUILD_WITH_INSTALL_RPATH ON)
endif()

if(SKBUILD)
  install(TARGETS gcomp DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS gcomp gcomp-opt DESTINATION bin)
endif()
