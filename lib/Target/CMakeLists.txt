gcomp_add_library(GcompTarget GcompCodegen)
gcomp_embed_text(GcompTarget Runtime/Common.ll Runtime/AArch64.ll Runtime/X86.ll
  ${PROJECT_SOURCE_DIR}/include/gcomp/Runtime/gcomp_context.h)
