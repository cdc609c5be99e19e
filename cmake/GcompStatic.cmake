# Links gcomp so that it needs only glibc and libgcc, as in the wheel. Nothing here
# changes how a file is compiled, so ccache shares objects with the usual build.

# The imported targets would bring the shared LLVM along, and Z3. lld takes
# from these archives only what is used, whatever their order.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)
find_library(GCOMP_STATIC_ZLIB libz.a REQUIRED)
find_library(GCOMP_STATIC_ZSTD libzstd.a REQUIRED)
target_link_libraries(GcompOptions INTERFACE
  ${archives} ${GCOMP_STATIC_ZLIB} ${GCOMP_STATIC_ZSTD})
target_link_options(GcompOptions INTERFACE
  -fuse-ld=lld -static-libstdc++ LINKER:--gc-sections)
add_library(GcompOlderLibc STATIC ${CMAKE_CURRENT_LIST_DIR}/OlderLibc.c)
target_link_libraries(GcompOptions INTERFACE GcompOlderLibc)
set(Protobuf_USE_STATIC_LIBS ON)

# The licences of what is linked in ask that their notices go along.
foreach(package llvm-22-dev libprotobuf-dev libzstd-dev zlib1g-dev libcli11-dev
                nlohmann-json3-dev)
  file(REAL_PATH /usr/share/doc/${package}/copyright notice)
  install(FILES ${notice} DESTINATION share/doc/gcomp/licenses
    RENAME ${package} OPTIONAL)
endforeach()
