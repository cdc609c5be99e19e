//===- Advice.cpp - What to do about a refused model ----------------------===//

#include "Advice.h"

#include "NodeBuilder.h"
#include "RandomState.h"
#include "gcomp/Dialect/Graph/ControlOps.h"
#include "gcomp/Support/Suggest.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace gcomp::graph;

namespace gcomp::onnx {

/// More names than this make a message hard to read.
constexpr size_t maxInputsNamed = 4;

/// An entry's outputs are tensors, and a constant is no part of the work.
static bool makesOutputs(const Node &node) {
  StringRef op = node.op;
  return op != "Constant" && !op.contains("Sequence") &&
         !op.contains("Optional");
}

std::string adviseCut(const Graph &graph, const Node &node) {
  llvm::StringSet<> wanted;
  wanted.insert_range(node.inputs);
  wanted.insert_range(node.captures);
  wanted.erase("");
  SmallVector<std::string> flags;
  for (const Node &other : graph.nodes)
    for (const std::string &name : other.outputs)
      if (wanted.contains(name) && makesOutputs(other))
        flags.push_back(formatFlag("--output", name));
  if (flags.empty())
    return "";
  return "compile the part before '" + node.name + "' with " +
         llvm::join(flags, " ");
}

namespace {
/// What a value is computed from.
struct Sources {
  explicit Sources(Value value);

  /// Arguments of `main`, in order.
  SmallVector<BlockArgument> inputs;
  /// The name of one size that varies, if there is any.
  std::string size;
  bool hasLoop = false, hasDraw = false;
};
} // namespace

Sources::Sources(Value value) {
  SetVector<Value> reached;
  reached.insert(value);
  for (size_t i = 0; i < reached.size(); ++i) {
    if (Operation *op = reached[i].getDefiningOp()) {
      op->walk([&](Operation *inner) {
        hasDraw |= isRandomRange(inner);
        hasLoop |= isa<ForOp, WhileOp>(inner);
        reached.insert_range(inner->getOperands());
        for (SizesAttr list : getVaryingAttributes(inner))
          for (const Size &entry : list.getSizes())
            if (!entry.isFixed())
              size = entry.getNames().front().getName();
      });
      continue;
    }
    auto argument = cast<BlockArgument>(reached[i]);
    if (isa_and_nonnull<func::FuncOp>(argument.getOwner()->getParentOp()))
      inputs.push_back(argument);
    else
      hasLoop = true;
  }
  llvm::sort(inputs, [](BlockArgument a, BlockArgument b) {
    return a.getArgNumber() < b.getArgNumber();
  });
}

/// Whether `inputs` are settings, rather than the data that the model is for.
/// That is taken to be its largest input.
static bool areSettings(ArrayRef<BlockArgument> inputs) {
  return llvm::any_of(inputs.front().getOwner()->getArguments(),
                      [&](Value data) {
                        return llvm::all_of(inputs, [&](Value input) {
                          return input != data && totalOf(input).highest() <=
                                                      totalOf(data).highest();
                        });
                      });
}

static std::string getName(BlockArgument input) {
  auto main = cast<func::FuncOp>(input.getOwner()->getParentOp());
  return main.getArgAttrOfType<StringAttr>(input.getArgNumber(), nameAttr)
      .str();
}

static std::string describeCause(const Sources &sources) {
  if (sources.hasDraw)
    return "is drawn at random";
  size_t count = sources.inputs.size();
  if (count == 0 && !sources.size.empty())
    return "is computed from the size '" + sources.size + "', which varies";
  if (count == 0)
    return "comes from a loop, or from ops that fail or are too large to run "
           "at compile time";
  auto named = ArrayRef(sources.inputs).take_front(maxInputsNamed);
  return std::string("is computed from the input") +
         (count > 1 ? "s '" : " '") +
         llvm::join(llvm::map_to_vector(named, getName), "', '") +
         (count > named.size() ? "' and more" : "'");
}

std::string describeSources(Value value) {
  return describeCause(Sources(value));
}

std::string explainUnknown(Value value, const Graph &graph, const Node &node,
                           StringRef firstCure) {
  Sources sources(value);
  SmallVector<std::string> cures;
  if (!firstCure.empty())
    cures.push_back(firstCure.str());
  // The importer runs no loops, so constants would not get through one.
  if (!sources.inputs.empty() && !sources.hasDraw && !sources.hasLoop &&
      sources.size.empty() && areSettings(sources.inputs)) {
    cures.push_back("add");
    for (BlockArgument input : sources.inputs)
      cures.back() += " " + formatFlag("--const", getName(input) + "=FILE.npy");
  }
  if (std::string cut = adviseCut(graph, node); !cut.empty())
    cures.push_back(cut);
  return describeCause(sources) + (cures.empty() ? "" : "; ") +
         llvm::join(cures, ", or ");
}

} // namespace gcomp::onnx
