//===- Graphviz.cpp - Draws the graph of kernels --------------------------===//

#include "gcomp/Codegen/Layers.h"
#include "gcomp/Codegen/Pipeline.h"
#include "gcomp/Dialect/Exec/ExecOps.h"
#include "gcomp/Dialect/Graph/TensorOps.h"

#include "mlir/IR/BuiltinOps.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp {

namespace {
class GraphPrinter {
public:
  explicit GraphPrinter(raw_ostream &os) : os(os) {}
  void printFunction(func::FuncOp function);

private:
  void printLabel(StringRef text);
  int64_t printNode(const Twine &label, StringRef shape, ValueRange inputs);
  void printBlock(Block &block);
  void printOp(Operation &op);
  void openCluster(const Twine &label);

  raw_ostream &os;
  DenseMap<Value, int64_t> nodes;
  int64_t nextId = 0;
};
} // namespace

void GraphPrinter::printLabel(StringRef text) {
  os << "label=\"";
  for (char c : text) {
    if (c == '"' || c == '\\')
      os << '\\' << c;
    else if (c == '\n')
      os << "\\n";
    else
      os << (static_cast<unsigned char>(c) < ' ' ? ' ' : c);
  }
  os << '"';
}

int64_t GraphPrinter::printNode(const Twine &label, StringRef shape,
                                ValueRange inputs) {
  int64_t id = nextId++;
  os << "  n" << id << " [shape=" << shape << ", ";
  printLabel(label.str());
  os << "];\n";
  for (Value input : inputs)
    os << "  n" << nodes.lookup(exec::stripReshapes(input)) << " -> n" << id
       << ";\n";
  return id;
}

void GraphPrinter::openCluster(const Twine &label) {
  os << "subgraph cluster" << nextId++ << " {\n  ";
  printLabel(label.str());
  os << ";\n";
}

void GraphPrinter::printOp(Operation &op) {
  StringRef name = op.getName().stripDialect();
  auto kernel = dyn_cast<exec::KernelOp>(op);
  std::string label =
      kernel ? nameLayers(kernel) + "\n" + kernel.describe() : name.str();
  for (Type type : op.getResultTypes())
    label += "\n" + formatType(type);
  StringRef shape = isa<ConstantOp>(op) ? "plaintext" : "box";
  int64_t id = printNode(label, shape, op.getOperands());
  for (Value result : op.getResults())
    nodes[result] = id;
  if (kernel)
    return;
  for (Region &region : op.getRegions()) {
    openCluster(name + " " + Twine(region.getRegionNumber()));
    for (Value argument : region.getArguments())
      nodes[argument] = id;
    printBlock(region.front());
    printNode("yield", "plaintext", region.front().back().getOperands());
    os << "}\n";
  }
}

void GraphPrinter::printBlock(Block &block) {
  for (Operation &op : block.without_terminator())
    if (!isa<exec::ViewOp>(op))
      printOp(op);
}

void GraphPrinter::printFunction(func::FuncOp function) {
  auto describe = [](StringAttr name, Value value) {
    return (name ? name.str() + "\n" : "") + formatType(value.getType());
  };
  openCluster(function.getName());
  for (auto [i, input] : llvm::enumerate(function.getArguments()))
    nodes[input] = printNode(
        describe(function.getArgAttrOfType<StringAttr>(i, nameAttr), input),
        "ellipse", {});
  printBlock(function.front());
  for (auto [i, output] :
       llvm::enumerate(function.front().back().getOperands()))
    printNode(
        describe(function.getResultAttrOfType<StringAttr>(i, nameAttr), output),
        "ellipse", output);
  os << "}\n";
}

void printKernelGraph(ModuleOp module, raw_ostream &os) {
  os << "digraph model {\n";
  GraphPrinter printer(os);
  for (auto function : module.getOps<func::FuncOp>())
    printer.printFunction(function);
  os << "}\n";
}

} // namespace gcomp
