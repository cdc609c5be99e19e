//===- KernelTable.cpp - One function for each distinct kernel ------------===//

#include "Emit/KernelTable.h"

#include "gcomp/Codegen/Layers.h"

using namespace mlir;
using namespace gcomp::exec;

namespace gcomp {

LLVM::LLVMFuncOp createFunction(ModuleOp module, const Twine &name,
                                ArrayRef<Type> parameters) {
  auto b = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  auto function = LLVM::LLVMFuncOp::create(
      b, name.str(), LLVM::LLVMFunctionType::get(b.getI32Type(), parameters),
      LLVM::Linkage::Internal);
  function.addEntryBlock(b);
  return function;
}

SmallVector<int64_t> extractInputOffsets(KernelOp kernel) {
  SmallVector<int64_t> offsets;
  for (Value input : kernel.getBody().getArguments()) {
    int64_t offset = input.use_empty() ? 0 : graph::countOf(input);
    for (Operation *user : input.getUsers()) {
      auto view = dyn_cast<ViewOp>(user);
      offset = std::min(offset, view ? view.getMap().reach().first : 0);
    }
    if (offset > 0)
      for (Operation *user : input.getUsers())
        cast<ViewOp>(user).setOffset(cast<ViewOp>(user).getOffset() - offset);
    offsets.push_back(offset * graph::elementBytes(graph::elementOf(input)));
  }
  return offsets;
}

/// Numbers that are equal exactly for kernels with the same code.
static std::vector<uintptr_t> fingerprint(KernelOp kernel,
                                          ArrayRef<bool> inPlace) {
  std::vector<uintptr_t> key(inPlace.begin(), inPlace.end());

  auto add = [&](auto uniqued) {
    key.push_back(reinterpret_cast<uintptr_t>(uniqued.getAsOpaquePointer()));
  };
  DenseMap<Value, size_t> numbers;
  auto define = [&](ValueRange values) {
    for (Value value : values) {
      numbers.try_emplace(value, numbers.size());
      add(value.getType());
    }
  };
  kernel->walk<WalkOrder::PreOrder>([&](Operation *op) {
    add(op->getName());
    if (auto nested = dyn_cast<KernelOp>(op)) {
      add(nested.getScheduleAttr());
      key.push_back(nested.getRow());
      key.push_back(nested.getBand());
      add(nested.getRingsAttr());
      add(nested->getDiscardableAttr(extentsAttr));
      key.push_back(nested.getReusable().size());
      llvm::append_range(key, nested.getReusable());
      define(nested.getBody().getArguments());
    } else {
      add(op->getAttrDictionary());
    }
    if (op != kernel)
      for (Value operand : op->getOperands())
        key.push_back(numbers[operand]);
    define(op->getResults());
  });
  return key;
}

/// The function that `gcomp.launch` calls, with the pointers in an array.
static LLVM::LLVMFuncOp createTask(ModuleOp module, LLVM::LLVMFuncOp kernel) {
  ArrayRef<Type> types = kernel.getArgumentTypes();
  auto task = createFunction(module, kernel.getName(), types.take_back(4));
  kernel.setName((kernel.getName() + ".body").str());
  kernel.setAlwaysInline(true);

  auto b = ImplicitLocOpBuilder::atBlockEnd(kernel.getLoc(), &task.front());
  Type pointer = types.front();
  SmallVector<Value> arguments;
  for (int32_t i = 0; i + 3 < std::ssize(types); ++i)
    arguments.push_back(LLVM::LoadOp::create(
        b, pointer,
        LLVM::GEPOp::create(b, pointer, pointer, task.getArgument(0),
                            ArrayRef<LLVM::GEPArg>{i})));
  llvm::append_range(arguments, task.getArguments().drop_front());
  LLVM::ReturnOp::create(
      b, LLVM::CallOp::create(b, kernel, arguments).getResult());
  return task;
}

LLVM::GlobalOp KernelTable::getTraceName(KernelOp kernel,
                                         const KernelFunction &code) {
  if (!options.trace)
    return {};
  std::string text = nameLayers(kernel) + " [" +
                     LLVM::LLVMFuncOp(code.task).getName().str() + "]";
  llvm::replace(text, '\0', ' ');
  text += '\0';
  LLVM::GlobalOp &name = traceNames[text];
  if (name)
    return name;
  auto b = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  return name = LLVM::GlobalOp::create(
             b, LLVM::LLVMArrayType::get(b.getI8Type(), text.size()), true,
             LLVM::Linkage::Private,
             "name." + std::to_string(traceNames.size()),
             b.getStringAttr(text));
}

KernelFunction KernelTable::emit(KernelOp kernel, ArrayRef<bool> inPlace) {
  Builder b(module);
  size_t pointers = llvm::count(inPlace, false) + 2;
  SmallVector<Type> types(pointers, b.getType<LLVM::LLVMPointerType>());
  types.append(2, b.getI32Type());
  std::string name = kernel.describe() + "_" + std::to_string(functions.size());
  KernelFunction emitted;
  emitted.function = createFunction(module, name, types);
  for (size_t i = 0; i < pointers; ++i)
    emitted.function.setArgAttr(i, LLVM::LLVMDialect::getNoAliasAttrName(),
                                b.getUnitAttr());

  ArrayRef<BlockArgument> given = emitted.function.getArguments();
  KernelArguments arguments = {given.front(),
                               {},
                               given[pointers - 1],
                               given[pointers],
                               given[pointers + 1]};
  auto inputsOf = [&](LLVM::LLVMFuncOp function) {
    Values inputs;
    size_t next = 1;
    for (bool shared : inPlace)
      inputs.push_back(function.getArgument(shared ? 0 : next++));
    return inputs;
  };
  arguments.inputs = inputsOf(emitted.function);
  const Machine &machine = *options.machine;
  Block *entry = &emitted.function.front();
  if (kernel.getRoot().getDefiningOp<KernelOp>()) {
    LoopBuilder builder(kernel.getLoc(), entry, machine);
    emitted.traits = emitBands(*this, kernel, builder, arguments);
  } else {
    emitted.traits =
        KernelEmitter(kernel, entry, arguments, machine, options.optimize)
            .emit();
  }
  if (kernel.getBand()) {
    emitted.function.setNoInline(true);
    return emitted;
  }

  if (options.trace || emitted.traits.maxTasks > 1)
    emitted.task = createTask(module, emitted.function);
  WalkResult search = kernel->walk([](Operation *op) {
    return WalkResult(failure(op->hasAttr(extentsAttr)));
  });
  if (emitted.traits.maxTasks > 1 && search.wasInterrupted()) {
    emitted.taskCount =
        createFunction(module, name + ".tasks", ArrayRef(types).drop_back(3));
    LoopBuilder builder(kernel.getLoc(), &emitted.taskCount.front(), machine);
    emitTaskCount(builder, kernel, inputsOf(emitted.taskCount),
                  emitted.traits.maxTasks);
  }
  return emitted;
}

const KernelFunction &KernelTable::get(KernelOp kernel,
                                       ArrayRef<bool> inPlace) {
  KernelFunction &function = functions[fingerprint(kernel, inPlace)];
  if (!function.function)
    function = emit(kernel, inPlace);
  return function;
}

} // namespace gcomp
