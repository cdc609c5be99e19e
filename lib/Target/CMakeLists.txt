gcomp_add_library(GcompTarget GcompCodegen)
file(GLOB runtime CONFIGURE_DEPENDS Runtime/*.ll)
gcomp_embed_text(GcompTarget ${runtime}
  ${PROJECT_SOURCE_DIR}/include/gcomp/Runtime/gcomp_context.h)
