find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

set(generator ${PROJECT_SOURCE_DIR}/scripts/generate_ops.py)
set(table ${PROJECT_BINARY_DIR}/include/gcomp/Import/JSON/OpTable.inc)
file(GLOB definitions ${PROJECT_SOURCE_DIR}/include/gcomp/Dialect/Graph/*.td)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/gcomp/Import/JSON)
add_custom_command(OUTPUT ${table}
  COMMAND Python3::Interpreter ${generator} table ${table}
          --llvm ${LLVM_INSTALL_PREFIX}
  DEPENDS ${generator} ${definitions})

gcomp_add_library(GcompImportJSON GcompImportTensorFiles)
target_sources(GcompImportJSON PRIVATE ${table})
