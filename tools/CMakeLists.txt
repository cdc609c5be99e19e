add_executable(gcomp gcomp/gcomp.cpp)
target_link_libraries(gcomp PRIVATE GcompDriver)
target_compile_definitions(gcomp PRIVATE GCOMP_VERSION="${PROJECT_VERSION}")

add_executable(gcomp-opt gcomp-opt/gcomp-opt.cpp)
target_link_libraries(gcomp-opt PRIVATE GcompDriver)

# Installed, they still find LLVM's libraries in its own folder.
set_target_properties(gcomp gcomp-opt PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS gcomp gcomp-opt DESTINATION bin)
