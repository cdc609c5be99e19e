//===- GraphDialect.cpp - The graph dialect and its interfaces ------------===//

#include "gcomp/Dialect/Graph/GraphDialect.h"

#include "gcomp/Dialect/Graph/TensorOps.h"
#include "gcomp/Dialect/Graph/TreeOps.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "gcomp/Dialect/Graph/GraphDialect.cpp.inc"
#include "gcomp/Dialect/Graph/GraphEnums.cpp.inc"
#include "gcomp/Dialect/Graph/GraphInterfaces.cpp.inc"

namespace llvm {
/// MLIR hashes the parameters of an attribute.
template <typename T, unsigned N>
static hash_code hash_value(const SmallVector<T, N> &list) {
  return hash_combine_range(list);
}
} // namespace llvm

#define GET_ATTRDEF_CLASSES
#include "gcomp/Dialect/Graph/GraphAttrs.cpp.inc"

using namespace mlir;

namespace gcomp::graph {

void GraphDialect::initialize() {
  addAttributes<SizesAttr>();
  addElementwiseOps();
  addTensorOps();
  addControlOps();
  addOperations<TreeEnsembleOp>();
}

Operation *GraphDialect::materializeConstant(OpBuilder &builder,
                                             Attribute value, Type type,
                                             Location loc) {
  auto elements = dyn_cast<ElementsAttr>(value);
  if (!elements || elements.getType() != type)
    return nullptr;
  return ConstantOp::create(builder, loc, elements);
}

ArrayRef<Size> SizesAttr::getSizes() const { return getImpl()->sizes; }
ArrayRef<int64_t> SizesAttr::getBounds() const { return getImpl()->bounds; }

static llvm::Expected<Size> requireRange(StringRef name,
                                         const std::optional<Size> &range) {
  if (range)
    return *range;
  return llvm::createStringError("expected a range, as in " + spellName(name) +
                                 "{1..8}");
}

Attribute SizesAttr::parse(AsmParser &parser, Type) {
  Sizes sizes;
  auto parseEntry = [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    std::string text;
    if (failed(parser.parseOptionalString(&text))) {
      int64_t number = 0;
      ParseResult result = parser.parseInteger(number);
      sizes.push_back(number);
      return result;
    }
    llvm::Expected<Size> size = parseSize(text, requireRange);
    if (!size)
      return parser.emitError(loc, toString(size.takeError()));
    sizes.push_back(*size);
    return success();
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::LessGreater,
                                     parseEntry))
    return {};
  return get(parser.getContext(), sizes);
}

void SizesAttr::print(AsmPrinter &printer) const {
  printer << "<";
  llvm::interleaveComma(getSizes(), printer, [&](const Size &size) {
    if (size.isFixed())
      printer << size.highest();
    else
      printer.printString(size.spell());
  });
  printer << ">";
}

bool isSizeList(Attribute list) {
  auto sizes = dyn_cast<SizesAttr>(list);
  return sizes ? isVarying(sizes.getSizes()) : isa<DenseI64ArrayAttr>(list);
}

bool isOneSize(Attribute size) {
  auto sizes = dyn_cast<SizesAttr>(size);
  return sizes && sizes.getSizes().size() == 1;
}

Attribute getSizeList(MLIRContext *context, ArrayRef<Size> sizes) {
  if (isVarying(sizes))
    return SizesAttr::get(context, sizes);
  return DenseI64ArrayAttr::get(context, boundsOf(sizes));
}

Sizes sizesOf(Attribute list) {
  auto sizes = dyn_cast<SizesAttr>(list);
  return sizes ? Sizes(sizes.getSizes()) : toSizes(boundsOf(list));
}

ArrayRef<int64_t> boundsOf(Attribute list) {
  auto sizes = dyn_cast<SizesAttr>(list);
  return sizes ? sizes.getBounds() : cast<DenseI64ArrayAttr>(list).asArrayRef();
}

SmallVector<SizesAttr, 2> getVaryingAttributes(Operation *op) {
  SmallVector<SizesAttr, 2> found;
  for (StringAttr name : op->getName().getAttributeNames())
    if (auto list = op->getAttrOfType<SizesAttr>(name);
        list && isVarying(list.getSizes()))
      found.push_back(list);
  return found;
}

} // namespace gcomp::graph
