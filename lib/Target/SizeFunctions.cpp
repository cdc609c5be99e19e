//===- SizeFunctions.cpp - The C interface to run-time sizes --------------===//

#include "SizeFunctions.h"

#include "gcomp/Codegen/Program.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using gcomp::graph::Size;

namespace gcomp {
namespace {

/// Appends the code that reads one entry's struct of sizes.
class SizeReader {
public:
  /// Without `sites`, a failure gives the plain status.
  SizeReader(IRBuilder<> &builder, const Interface::Entry &entry, Value *sizes,
             std::vector<std::string> *sites)
      : builder(builder), entry(entry), sizes(sizes), sites(sites) {}

  /// Returns from the function unless the given sizes suit every buffer.
  void check();
  Value *getField(size_t number) {
    return builder.CreateConstGEP1_64(builder.getInt64Ty(), sizes, number);
  }
  /// The value of `size`, or its bound if it follows from data.
  Value *foresee(const Size &size) {
    return emit(entry.isForeseen(size) ? size : size.highest());
  }
  void returnIf(Value *fails, uint32_t status);

private:
  Value *emit(const Size &size);
  Value *compute(const Size &size);
  void refuseIf(Value *fails, const std::string &site);
  void requireRange(Value *value, int64_t lowest, int64_t highest,
                    const std::string &what);
  void checkAxes(const Interface::Buffer &buffer, mlir::Type type);

  IRBuilder<> &builder;
  const Interface::Entry &entry;
  Value *sizes;
  std::vector<std::string> *sites;
  /// By the text of the size.
  StringMap<Value *> values;
};

} // namespace

void SizeReader::returnIf(Value *fails, uint32_t status) {
  Function *function = builder.GetInsertBlock()->getParent();
  auto *exit = BasicBlock::Create(builder.getContext(), "", function);
  auto *next = BasicBlock::Create(builder.getContext(), "", function);
  builder.CreateCondBr(fails, exit, next);
  builder.SetInsertPoint(exit);
  builder.CreateRet(builder.getInt32(status));
  builder.SetInsertPoint(next);
}

void SizeReader::refuseIf(Value *fails, const std::string &site) {
  auto status = static_cast<uint32_t>(Status::Size);
  if (sites) {
    status = status << siteBits | sites->size();
    sites->push_back(site);
  }
  returnIf(fails, status);
}

void SizeReader::requireRange(Value *value, int64_t lowest, int64_t highest,
                              const std::string &what) {
  Value *excess = builder.CreateSub(value, builder.getInt64(lowest));
  refuseIf(builder.CreateICmpUGT(excess, builder.getInt64(highest - lowest)),
           formatv("{0}, whose range is {1}..{2}", what, lowest, highest));
}

Value *SizeReader::emit(const Size &size) {
  if (size.isFixed())
    return builder.getInt64(size.highest());
  if (Value *known = values.lookup(size.spell()))
    return known;
  Value *value = compute(size);
  return values[size.spell()] = value;
}

/// Nothing overflows, since a valid size cannot within its names' ranges.
Value *SizeReader::compute(const Size &size) {
  auto [left, right] = size.getOperands();
  Value *a = emit(left);
  Value *b = emit(right);
  switch (size.getKind()) {
  case Size::Kind::Add:
    return builder.CreateAdd(a, b);
  case Size::Kind::Mul:
    return builder.CreateMul(a, b);
  case Size::Kind::Div: {
    // A negative a rounds down as ~(~a / b).
    Value *sign =
        left.lowest() < 0 ? builder.CreateAShr(a, 63) : builder.getInt64(0);
    return builder.CreateXor(builder.CreateUDiv(builder.CreateXor(a, sign), b),
                             sign);
  }
  case Size::Kind::Min:
    return builder.CreateBinaryIntrinsic(Intrinsic::smin, a, b);
  case Size::Kind::Max:
    return builder.CreateBinaryIntrinsic(Intrinsic::smax, a, b);
  default:
    llvm_unreachable("names have been read, and types hold valid sizes");
  }
}

/// An expression may come out negative, and a state may outgrow its buffer.
void SizeReader::checkAxes(const Interface::Buffer &buffer, mlir::Type type) {
  for (auto [axis, size] : enumerate(graph::sizesOf(type))) {
    int64_t room = buffer.type.getDimSize(axis);
    if (entry.isForeseen(size) && (size.lowest() < 0 || size.highest() > room))
      requireRange(emit(size), 0, room,
                   formatv("the axis {0} of the {1} '{2}'", size.str(),
                           getRoleName(buffer.role), buffer.name));
  }
}

void SizeReader::check() {
  refuseIf(builder.CreateIsNull(sizes), "the struct of sizes, which is null");
  for (auto [number, field] : enumerate(entry.getGivenSizes())) {
    Value *value = builder.CreateLoad(builder.getInt64Ty(), getField(number));
    requireRange(value, field.size.lowest(), field.size.highest(),
                 "the field '" + field.name + "'");
    values[field.size.spell()] = value;
  }
  for (const Interface::Buffer &buffer : entry.buffers) {
    checkAxes(buffer, buffer.type);
    if (buffer.role == Interface::Role::State)
      checkAxes(buffer, buffer.resultType);
  }
}

Function *addSizeChecks(Function &program, const Interface::Entry &entry,
                        std::vector<std::string> &sites) {
  Function *function =
      Function::Create(program.getFunctionType(), GlobalValue::InternalLinkage,
                       "sizes." + entry.name, program.getParent());
  IRBuilder<> builder(BasicBlock::Create(program.getContext(), "", function));
  Type *pointer = builder.getPtrTy();
  auto loadBuffer = [&](size_t number) {
    return builder.CreateLoad(
        pointer,
        builder.CreateConstGEP1_64(pointer, function->getArg(0), number));
  };
  size_t count = entry.buffers.size();
  size_t given = entry.getGivenSizes().size();
  Value *list = builder.CreateAlloca(ArrayType::get(pointer, count + 2));
  SizeReader reader(builder, entry, loadBuffer(count), &sites);
  reader.check();

  size_t passed = 0;
  auto pass = [&](Value *buffer) {
    builder.CreateStore(buffer,
                        builder.CreateConstGEP1_64(pointer, list, passed++));
  };
  auto passBuffers = [&](bool outputs) {
    for (auto [number, buffer] : enumerate(entry.buffers)) {
      if ((buffer.role == Interface::Role::Output) != outputs)
        continue;
      Value *address = loadBuffer(number);
      pass(address);
      if (!buffer.mayBeEmpty())
        continue;
      Value *missing = builder.CreateIsNull(address);
      for (const Size &size : buffer.getLayout())
        missing = builder.CreateAnd(
            missing, builder.CreateIsNotNull(reader.foresee(size)));
      reader.returnIf(missing, static_cast<uint32_t>(Status::Argument));
    }
  };
  passBuffers(/*outputs=*/false);
  if (given > 0)
    pass(reader.getField(0));
  passBuffers(/*outputs=*/true);
  if (given < entry.sizes.size())
    pass(reader.getField(given));
  builder.CreateRet(builder.CreateCall(
      &program, {list, function->getArg(1), function->getArg(2)}));
  return function;
}

static Function *startFunction(IRBuilder<> &builder, Module &module,
                               const Twine &name, ArrayRef<Type *> parameters) {
  Function *function = Function::Create(
      FunctionType::get(builder.getInt32Ty(), parameters, /*isVarArg=*/false),
      GlobalValue::ExternalLinkage, name, module);
  function->setDSOLocal(true);
  builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", function));
  return function;
}

static Function *addInferFunction(Module &module, const Interface &interface,
                                  const Interface::Entry &entry) {
  IRBuilder<> builder(module.getContext());
  Function *infer = startFunction(
      builder, module, interface.getSymbol("infer", entry), builder.getPtrTy());
  SizeReader reader(builder, entry, infer->getArg(0), /*sites=*/nullptr);
  reader.check();
  for (auto [number, field] : enumerate(entry.sizes))
    if (field.role == Interface::Role::Output)
      builder.CreateStore(reader.foresee(field.size), reader.getField(number));
  builder.CreateRet(builder.getInt32(static_cast<uint32_t>(Status::Ok)));
  return infer;
}

void addInferFunctions(Module &module, const Interface &interface) {
  if (!interface.hasSizes())
    return;
  IRBuilder<> builder(module.getContext());
  auto getStatus = [&](Status status) {
    return builder.getInt32(static_cast<uint32_t>(status));
  };
  Function *call =
      startFunction(builder, module, interface.prefix + "_call_infer",
                    {builder.getInt32Ty(), builder.getPtrTy()});
  auto *unknown = BasicBlock::Create(module.getContext(), "", call);
  SwitchInst *choice = builder.CreateSwitch(call->getArg(0), unknown);
  builder.SetInsertPoint(unknown);
  builder.CreateRet(getStatus(Status::Argument));
  for (auto [number, entry] : enumerate(interface.entries)) {
    builder.SetInsertPoint(BasicBlock::Create(module.getContext(), "", call));
    choice->addCase(builder.getInt32(number), builder.GetInsertBlock());
    if (entry.sizes.empty())
      builder.CreateRet(getStatus(Status::Ok));
    else
      builder.CreateRet(builder.CreateCall(
          addInferFunction(module, interface, entry), call->getArg(1)));
  }
}

} // namespace gcomp
