//===- Passes.h - The passes of code generation -----------------*- C++ -*-===//

#ifndef GCOMP_CODEGEN_PASSES_H
#define GCOMP_CODEGEN_PASSES_H

#include "gcomp/Codegen/Machine.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

/// Lets a pass take a machine by its name.
template <>
class llvm::cl::parser<const gcomp::Machine *>
    : public basic_parser<const gcomp::Machine *> {
public:
  using basic_parser::basic_parser;

  bool parse(Option &option, StringRef, StringRef name,
             const gcomp::Machine *&machine) {
    machine = gcomp::findMachine(name);
    return !machine && option.error("unknown machine '" + name + "'");
  }
  static void print(raw_ostream &os, const gcomp::Machine *machine) {
    os << machine->name;
  }
  void printOptionDiff(const Option &option, const gcomp::Machine *,
                       const OptVal &, size_t width) const {
    printOptionNoValue(option, width);
  }
};

namespace gcomp {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "gcomp/Codegen/Passes.h.inc"

} // namespace gcomp

#endif // GCOMP_CODEGEN_PASSES_H
