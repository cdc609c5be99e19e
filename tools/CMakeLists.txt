add_executable(gcomp-opt gcomp-opt/gcomp-opt.cpp)
target_link_libraries(gcomp-opt PRIVATE GcompTransforms)
