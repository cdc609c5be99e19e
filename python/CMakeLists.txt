# The package finds this relative to the program, in a build tree too. It is not
# in lib, which `pip install --target` leaves out.
find_package(Threads REQUIRED)
add_library(GcompPool MODULE pool.c)
target_include_directories(GcompPool PRIVATE
  ${PROJECT_SOURCE_DIR}/include/gcomp/Runtime)
target_link_libraries(GcompPool PRIVATE Threads::Threads)
set_target_properties(GcompPool PROPERTIES PREFIX "" OUTPUT_NAME pool
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/gcomp)
add_dependencies(gcomp GcompPool)
install(TARGETS GcompPool DESTINATION libexec/gcomp)
