//===- EmitKernels.cpp - Entries that call their kernels ------------------===//
//
// Every tensor lies at a fixed place, so the code of an entry holds no values
// but its loop counters: it is calls, copies and branches.
//
//===----------------------------------------------------------------------===//

#include "Emit/FailureSites.h"
#include "Emit/KernelTable.h"
#include "Emit/ProgramTables.h"

#include "gcomp/Codegen/Passes.h"
#include "gcomp/Dialect/Graph/ControlOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace gcomp {
#define GEN_PASS_DEF_EMITKERNELS
#include "gcomp/Codegen/Passes.h.inc"
} // namespace gcomp

using namespace mlir;
using namespace gcomp;
using namespace gcomp::exec;
using namespace gcomp::graph;

/// Longer stretches of ops go into functions of their own, as parts of LLVM
/// take more than linear time in the size of a function.
constexpr int64_t maxOpsPerFunction = 256;
/// The tiny kernels of a loop body up to this long are inlined.
constexpr int64_t maxInlinedBody = 32;

namespace {
/// What all functions of the module share.
struct ProgramState {
  ModuleOp module;
  KernelTable kernels;
  ProgramTables layout;
  LLVM::GlobalOp weights;
  LLVM::LLVMFuncOp launch;
  int64_t parts = 0;
};

/// Emits one function with the signature of an entry.
class EntryEmitter {
public:
  EntryEmitter(ProgramState &program, const Twine &name);
  LLVM::LLVMFuncOp emit(ArrayRef<Operation *> ops);

private:
  Value constant(Type type, int64_t value) {
    return LLVM::ConstantOp::create(b, type, value);
  }
  Value advance(Value base, int64_t bytes) {
    return LLVM::GEPOp::create(b, pointer, b.getI8Type(), base,
                               constant(b.getI64Type(), bytes));
  }
  Value addressOf(Value tensor);
  Value loadFlag(Value tensor);
  Block *addBlock() { return &function.getBody().emplaceBlock(); }
  /// Returns `status` unless `ok`, and goes on in a new block.
  void require(Value ok, Value status);
  /// Returns a failure, with `firstSite` added to it.
  void requireSuccess(Value status, int32_t firstSite = 0);

  void emitBlock(Block &block);
  void emitOp(Operation *op);
  void emitKernel(KernelOp op);
  Value emitLaunch(KernelOp op, const KernelFunction &kernel,
                   ArrayRef<Value> pointers);
  void emitIf(IfOp op);
  void emitFor(ForOp op);
  void emitWhile(WhileOp op);

  ProgramState &program;
  ImplicitLocOpBuilder b;
  Type pointer;
  LLVM::LLVMFuncOp function;
  Block *exit;
  /// The array that carries a kernel's pointers through a launch.
  LLVM::AllocaOp launchArguments;
  int64_t launchArgumentCount = 0;
  bool inlinesTinyKernels = false;
};
} // namespace

EntryEmitter::EntryEmitter(ProgramState &program, const Twine &name)
    : program(program), b(program.module.getLoc(), program.module.getContext()),
      pointer(b.getType<LLVM::LLVMPointerType>()),
      function(
          createFunction(program.module, name, {pointer, pointer, pointer})),
      exit(addBlock()) {
  b.setInsertionPointToEnd(exit);
  LLVM::ReturnOp::create(b, exit->addArgument(b.getI32Type(), b.getLoc()));
  b.setInsertionPointToEnd(&function.front());
  launchArguments =
      LLVM::AllocaOp::create(b, pointer, pointer, constant(b.getI64Type(), 0));
}

/// An ArenaAttr or a ParameterAttr; for a constant, its value.
static Attribute placeOf(Value tensor) {
  tensor = stripReshapes(tensor);
  if (auto constant = tensor.getDefiningOp<ConstantOp>())
    return constant.getValue();
  if (auto result = dyn_cast<OpResult>(tensor))
    return result.getOwner()->getAttrOfType<ArrayAttr>(
        buffersAttr)[result.getResultNumber()];
  auto argument = cast<BlockArgument>(tensor);
  Operation *owner = argument.getOwner()->getParentOp();
  unsigned number = argument.getArgNumber();
  if (isa<func::FuncOp>(owner))
    return ParameterAttr::get(tensor.getContext(), number);
  auto buffers = owner->getAttrOfType<ArrayAttr>(buffersAttr);
  if (isa<ForOp>(owner))
    number = number == 0 ? buffers.size() - 1 : number - 1;
  return buffers[number];
}

Value EntryEmitter::addressOf(Value tensor) {
  Attribute place = placeOf(tensor);
  if (auto arena = dyn_cast<ArenaAttr>(place))
    return advance(function.getArgument(1), arena.getOffset());
  if (auto parameter = dyn_cast<ParameterAttr>(place))
    return LLVM::LoadOp::create(
        b, pointer,
        LLVM::GEPOp::create(b, pointer, pointer, function.getArgument(0),
                            constant(b.getI64Type(), parameter.getPosition())));
  return advance(LLVM::AddressOfOp::create(b, program.weights),
                 program.layout.placeWeight(cast<ElementsAttr>(place)));
}

Value EntryEmitter::loadFlag(Value tensor) {
  Value byte = LLVM::LoadOp::create(b, b.getI8Type(), addressOf(tensor));
  return LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::ne, byte,
                              constant(b.getI8Type(), 0));
}

void EntryEmitter::require(Value ok, Value status) {
  Block *next = addBlock();
  LLVM::CondBrOp::create(b, ok, next, ValueRange(), exit, status);
  b.setInsertionPointToEnd(next);
}

void EntryEmitter::requireSuccess(Value status, int32_t firstSite) {
  Value failure = status;
  if (firstSite != 0)
    failure =
        LLVM::AddOp::create(b, status, constant(b.getI32Type(), firstSite));
  require(LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::eq, status,
                               constant(b.getI32Type(), 0)),
          failure);
}

Value EntryEmitter::emitLaunch(KernelOp op, const KernelFunction &kernel,
                               ArrayRef<Value> pointers) {
  launchArgumentCount = std::max(launchArgumentCount, std::ssize(pointers));
  for (auto [i, address] : llvm::enumerate(pointers))
    LLVM::StoreOp::create(
        b, address,
        LLVM::GEPOp::create(b, pointer, pointer, launchArguments,
                            ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(i)}));
  Value tasks =
      kernel.taskCount
          ? LLVM::CallOp::create(b, kernel.taskCount, pointers).getResult()
          : constant(b.getI32Type(), kernel.traits.maxTasks);
  LLVM::GlobalOp text = program.kernels.getTraceName(op, kernel);
  Value name = text ? Value(LLVM::AddressOfOp::create(b, text))
                    : Value(LLVM::ZeroOp::create(b, pointer));
  return LLVM::CallOp::create(b, program.launch,
                              {function.getArgument(2),
                               LLVM::AddressOfOp::create(b, kernel.task),
                               launchArguments, tasks, name})
      .getResult();
}

void EntryEmitter::emitKernel(KernelOp op) {
  SmallVector<int64_t> offsets = extractInputOffsets(op);
  SmallVector<bool> inPlace;
  SmallVector<Value> arguments = {addressOf(op)};
  for (auto [input, offset] : llvm::zip(op.getInputs(), offsets)) {
    inPlace.push_back(countOf(input) > 0 && placeOf(input) == placeOf(op));
    if (!inPlace.back())
      arguments.push_back(offset ? advance(addressOf(input), offset)
                                 : addressOf(input));
  }
  const KernelFunction &kernel = program.kernels.get(op, inPlace);
  program.layout.scratchBytes =
      std::max(program.layout.scratchBytes, op.getScheduleAttr().getScratch());

  Value status;
  if (kernel.task) {
    status = emitLaunch(op, kernel, arguments);
  } else {
    arguments.append(
        {advance(function.getArgument(1), program.layout.arenaBytes),
         constant(b.getI32Type(), 0), constant(b.getI32Type(), 1)});
    auto call = LLVM::CallOp::create(b, kernel.function, arguments);
    if (inlinesTinyKernels && op.getScheduleAttr().getTiny())
      call.setAlwaysInline(true);
    else
      call.setNoInline(true);
    status = call.getResult();
  }
  if (kernel.traits.canFail)
    requireSuccess(status, program.layout.placeSites(describeSites(op)));
}

void EntryEmitter::emitIf(IfOp op) {
  std::array<Block *, 2> sides = {addBlock(), addBlock()};
  Block *after = addBlock();
  LLVM::CondBrOp::create(b, loadFlag(op.getCond()), sides[0], sides[1]);
  for (auto [side, region] : llvm::zip(sides, op->getRegions())) {
    b.setInsertionPointToEnd(side);
    emitBlock(region.front());
    LLVM::BrOp::create(b, after);
  }
  b.setInsertionPointToEnd(after);
}

void EntryEmitter::emitFor(ForOp op) {
  Type i64 = b.getI64Type();
  Block *head = addBlock();
  Block *body = addBlock();
  Block *after = addBlock();
  std::optional<HostTensor> known = getConstant(op.getCount());
  Value count = known
                    ? constant(i64, known->getInt(0))
                    : LLVM::LoadOp::create(b, i64, addressOf(op.getCount()), 8);
  LLVM::BrOp::create(b, constant(i64, 0), head);

  b.setInsertionPointToEnd(head);
  Value trip = head->addArgument(i64, b.getLoc());
  LLVM::CondBrOp::create(
      b, LLVM::ICmpOp::create(b, LLVM::ICmpPredicate::slt, trip, count), body,
      after);

  b.setInsertionPointToEnd(body);
  if (Value counter = op.getBody().getArgument(0); !counter.use_empty())
    LLVM::StoreOp::create(b, trip, addressOf(counter), 8);
  emitBlock(op.getBody().front());
  LLVM::BrOp::create(b, Value(LLVM::AddOp::create(b, trip, constant(i64, 1))),
                     head);
  b.setInsertionPointToEnd(after);
}

void EntryEmitter::emitWhile(WhileOp op) {
  Block *head = addBlock();
  Block *body = addBlock();
  Block *after = addBlock();
  LLVM::BrOp::create(b, head);
  b.setInsertionPointToEnd(head);
  Block &cond = op.getCond().front();
  emitBlock(cond);
  LLVM::CondBrOp::create(b, loadFlag(cond.back().getOperand(0)), body, after);
  b.setInsertionPointToEnd(body);
  emitBlock(op.getBody().front());
  LLVM::BrOp::create(b, head);
  b.setInsertionPointToEnd(after);
}

void EntryEmitter::emitOp(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case([&](KernelOp op) { emitKernel(op); })
      .Case([&](IfOp op) { emitIf(op); })
      .Case([&](ForOp op) { emitFor(op); })
      .Case([&](WhileOp op) { emitWhile(op); })
      .Case([&](CopyOp op) {
        if (countOf(op) == 0)
          return;
        Value to = addressOf(op);
        Value from = addressOf(op.getSource());
        LLVM::MemcpyOp::create(
            b, to, from, constant(b.getI64Type(), tensorBytes(op.getType())),
            false);
      })
      .Case([&](AssertOp op) {
        Value ok = loadFlag(op.getCond());
        int32_t status =
            op.getOfSizes() ? (static_cast<int32_t>(Status::Size) << siteBits) +
                                  program.layout.placeSites(describeSites(op))
                            : program.layout.statusOfAssert(
                                  b.getStringAttr(op.getMessage()));
        require(ok, constant(b.getI32Type(), status));
      })
      .DefaultUnreachable("only kernels and control flow have code");
}

/// The ops of `block` that have code.
static SmallVector<Operation *> stepsOf(Block &block) {
  SmallVector<Operation *> steps;
  for (Operation &op : block.without_terminator())
    if (!isa<ViewOp, ConstantOp>(op))
      steps.push_back(&op);
  return steps;
}

/// How many ops `op` puts into the function that holds it, up to the limit.
static int64_t weightOf(Operation *op) {
  int64_t weight = 1;
  if (!isa<KernelOp>(op))
    for (Region &region : op->getRegions())
      for (Operation *step : stepsOf(region.front()))
        if (weight < maxOpsPerFunction)
          weight += weightOf(step);
  return weight;
}

void EntryEmitter::emitBlock(Block &block) {
  SmallVector<SmallVector<Operation *>> parts(1);
  int64_t weight = 0;
  for (Operation *op : stepsOf(block)) {
    if (weight >= maxOpsPerFunction) {
      parts.emplace_back();
      weight = 0;
    }
    parts.back().push_back(op);
    weight += weightOf(op);
  }

  if (parts.size() == 1) {
    bool inLoop =
        isa<ForOp, WhileOp>(block.getParentOp()) || inlinesTinyKernels;
    llvm::SaveAndRestore inlines(inlinesTinyKernels,
                                 inLoop && weight <= maxInlinedBody);
    for (Operation *op : parts.front())
      emitOp(op);
    return;
  }
  for (ArrayRef<Operation *> ops : parts) {
    LLVM::LLVMFuncOp part =
        EntryEmitter(program, "part." + Twine(program.parts++)).emit(ops);
    part.setNoInline(true);
    requireSuccess(
        LLVM::CallOp::create(b, part, function.getArguments()).getResult());
  }
}

LLVM::LLVMFuncOp EntryEmitter::emit(ArrayRef<Operation *> ops) {
  for (Operation *op : ops) {
    if (auto entry = dyn_cast<func::FuncOp>(op))
      emitBlock(entry.front());
    else
      emitOp(op);
  }
  LLVM::BrOp::create(b, constant(b.getI32Type(), 0), exit);
  launchArguments.getArraySize().getDefiningOp<LLVM::ConstantOp>().setValueAttr(
      b.getI64IntegerAttr(launchArgumentCount));
  return function;
}

/// Declares the symbols that the target defines.
static void declareRuntime(ProgramState &program) {
  auto b = ImplicitLocOpBuilder::atBlockEnd(program.module.getLoc(),
                                            program.module.getBody());
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  program.weights = LLVM::GlobalOp::create(
      b, LLVM::LLVMArrayType::get(b.getI8Type(), 0), true,
      LLVM::Linkage::External, weightsSymbol, Attribute(), bufferAlignment);
  program.launch = LLVM::LLVMFuncOp::create(
      b, launchSymbol,
      LLVM::LLVMFunctionType::get(b.getI32Type(), {pointer, pointer, pointer,
                                                   b.getI32Type(), pointer}));
}

namespace {
struct EmitKernels : gcomp::impl::EmitKernelsBase<EmitKernels> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    CodegenOptions options = {
        .machine = machine, .optimize = optimize, .trace = trace};
    ProgramState program = {
        module, {module, options}, ProgramTables(module), {}, {}};
    declareRuntime(program);
    auto entries = llvm::to_vector(module.getOps<func::FuncOp>());
    for (func::FuncOp entry : entries) {
      auto bytes = entry->getAttrOfType<IntegerAttr>(arenaBytesAttr);
      if (!bytes) {
        entry.emitOpError("has not been through plan-memory");
        return signalPassFailure();
      }
      if (entry
              .walk([](KernelOp kernel) {
                return WalkResult(success(kernel.getSchedule().has_value()));
              })
              .wasInterrupted()) {
        entry.emitOpError("has not been through schedule-kernels");
        return signalPassFailure();
      }
      program.layout.arenaBytes =
          std::max(program.layout.arenaBytes, bytes.getInt());
    }
    for (func::FuncOp entry : entries) {
      EntryEmitter(program, entryPrefix + entry.getName())
          .emit(entry.getOperation())
          .setLinkage(LLVM::Linkage::External);
      entry.erase();
    }
    program.layout.attachTo(module);
  }
};
} // namespace
