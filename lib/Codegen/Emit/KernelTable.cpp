//===- KernelTable.cpp - One function for each distinct kernel ------------===//

#include "Emit/KernelTable.h"

using namespace mlir;
using namespace gcomp::exec;

namespace gcomp {

/// Up to this many cycles, the call and the trip through memory are a notable
/// part of a kernel.
constexpr int64_t maxTinyCycles = 400;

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
  key.push_back(kernel.getRow());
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
  define(kernel.getBody().getArguments());
  for (Operation &op : kernel.getBody().front()) {
    add(op.getName());
    add(op.getAttrDictionary());
    for (Value operand : op.getOperands())
      key.push_back(numbers[operand]);
    define(op.getResults());
  }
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

static LLVM::GlobalOp createName(ModuleOp module, StringRef name) {
  auto b = ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
  std::string text = name.str() + '\0';
  return LLVM::GlobalOp::create(
      b, LLVM::LLVMArrayType::get(b.getI8Type(), text.size()), true,
      LLVM::Linkage::Private, (name + ".name").str(), b.getStringAttr(text));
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
  size_t next = 1;
  for (bool shared : inPlace)
    arguments.inputs.push_back(given[shared ? 0 : next++]);
  const IsaInfo &isa = getIsaInfo(options.isa);
  emitted.traits = KernelEmitter(kernel, &emitted.function.front(), arguments,
                                 isa, options.optimize)
                       .emit();
  emitted.isTiny =
      options.optimize && estimateCycles(kernel, isa) <= maxTinyCycles;

  if (options.trace || emitted.traits.maxTasks > 1)
    emitted.task = createTask(module, emitted.function);
  if (options.trace)
    emitted.name = createName(module, name);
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
