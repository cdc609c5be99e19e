gcomp_add_library(GcompCodegen GcompDialect)
target_include_directories(GcompCodegen PRIVATE .)
