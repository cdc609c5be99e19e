find_package(Threads REQUIRED)

gcomp_add_library(GcompDriver
  GcompCodegen GcompImport GcompTarget GcompTransforms
  Threads::Threads)
