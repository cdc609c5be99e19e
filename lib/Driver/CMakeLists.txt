find_package(Threads REQUIRED)

gcomp_add_library(GcompDriver
  $<TARGET_NAME_IF_EXISTS:GcompCodegen> GcompImport GcompTarget GcompTransforms
  Threads::Threads)
