set(graph Dialect/Graph)
gcomp_tablegen(GcompGenerated ${graph}/GraphBase.td ${graph}/GraphDialect.h.inc -gen-dialect-decls)
gcomp_tablegen(GcompGenerated ${graph}/GraphBase.td ${graph}/GraphDialect.cpp.inc -gen-dialect-defs)
gcomp_tablegen(GcompGenerated ${graph}/GraphBase.td ${graph}/GraphEnums.h.inc -gen-enum-decls)
gcomp_tablegen(GcompGenerated ${graph}/GraphBase.td ${graph}/GraphEnums.cpp.inc -gen-enum-defs)
gcomp_tablegen(GcompGenerated ${graph}/GraphBase.td ${graph}/GraphInterfaces.h.inc -gen-op-interface-decls)
gcomp_tablegen(GcompGenerated ${graph}/GraphBase.td ${graph}/GraphInterfaces.cpp.inc -gen-op-interface-defs)
foreach(family ${graph}/ElementwiseOps ${graph}/TensorOps ${graph}/ControlOps
               ${graph}/TreeOps)
  gcomp_tablegen(GcompGenerated ${family}.td ${family}.h.inc -gen-op-decls)
  gcomp_tablegen(GcompGenerated ${family}.td ${family}.cpp.inc -gen-op-defs)
endforeach()

gcomp_tablegen(GcompGenerated Transforms/Passes.td Transforms/Passes.h.inc -gen-pass-decls -name Transforms)

set(exec Dialect/Exec)
gcomp_tablegen(GcompGenerated ${exec}/ExecOps.td ${exec}/ExecDialect.h.inc -gen-dialect-decls -dialect=exec)
gcomp_tablegen(GcompGenerated ${exec}/ExecOps.td ${exec}/ExecDialect.cpp.inc -gen-dialect-defs -dialect=exec)
gcomp_tablegen(GcompGenerated ${exec}/ExecOps.td ${exec}/ExecAttrs.h.inc -gen-attrdef-decls -attrdefs-dialect=exec)
gcomp_tablegen(GcompGenerated ${exec}/ExecOps.td ${exec}/ExecAttrs.cpp.inc -gen-attrdef-defs -attrdefs-dialect=exec)
gcomp_tablegen(GcompGenerated ${exec}/ExecOps.td ${exec}/ExecOps.h.inc -gen-op-decls)
gcomp_tablegen(GcompGenerated ${exec}/ExecOps.td ${exec}/ExecOps.cpp.inc -gen-op-defs)

gcomp_tablegen(GcompGenerated Codegen/Passes.td Codegen/Passes.h.inc -gen-pass-decls -name CodegenStage)
