find_package(Catch2 2.13 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(gcomp-unit-tests ${sources})
target_link_libraries(gcomp-unit-tests PRIVATE GcompDriver Catch2::Catch2)
target_compile_options(gcomp-unit-tests PRIVATE ${GCOMP_PCH_OPTIONS})
target_include_directories(gcomp-unit-tests PRIVATE ${PROJECT_SOURCE_DIR}/lib/Codegen)
