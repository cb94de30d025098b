// The schema behind each op of the dialect, and what all the generated ops do with it.
#include "onnx/OperatorTable.h"

#include "onnx/Ops.h"

using namespace mlir;

namespace nicolo::onnx {
namespace {

struct ImportRow {
  const char *domain, *name;
  int version;
};

constexpr ImportRow importTable[] = {
#include "onnx/ImportTable.inc"
};

constexpr StringLiteral segmentsAttribute = "operandSegmentSizes";

template <typename Range> auto spread(Operation *op, Range items) {
  const schema::Operator &schema = operatorOf(op->getName());
  auto segments = op->getAttrOfType<DenseI32ArrayAttr>(segmentsAttribute);
  SmallVector<llvm::detail::ValueOfRange<Range>> spread;
  size_t flexible = items.size() + 1 - schema.inputs.size();
  for (auto [index, input] : llvm::enumerate(schema.inputs)) {
    size_t count = segments ? segments[index] : input.arity == schema::Arity::Single ? 1 : flexible;
    llvm::append_range(spread, items.take_front(count));
    items = items.drop_front(count);
    if (count == 0)
      spread.emplace_back();
  }
  while (!spread.empty() && !spread.back())
    spread.pop_back();
  return spread;
}

/// Records which inputs are there, given a flag for each position.
void addSegments(Builder &builder, OperationState &state, ArrayRef<bool> present) {
  const schema::Operator &schema = operatorOf(state.name);
  if (!schema.hasOperandSegments())
    return;
  SmallVector<int32_t> sizes(schema.inputs.size());
  for (auto [position, isPresent] : llvm::enumerate(present))
    sizes[std::min(position, sizes.size() - 1)] += isPresent;
  state.addAttribute(segmentsAttribute, builder.getDenseI32ArrayAttr(sizes));
}

} // namespace

OperatorTable::OperatorTable() {
  for (const ImportRow &row : importTable) {
    Entry &entry = entries.emplace_back();
    entry.op.domain = row.domain;
    entry.op.name = row.name;
    entry.op.version = row.version;
    byOpName["onnx." + entry.op.mnemonic()] = &entry;
    byDisplayName[schema::displayName(row.domain, row.name)] = &entry;
  }
}

const schema::Operator *OperatorTable::describe(Entry *entry) {
  if (!entry)
    return nullptr;
  schema::Operator &op = entry->op;
  std::call_once(entry->described,
                 [&] { op = schema::describeOperator(op.domain, op.name, op.version).value(); });
  return &op;
}

const OperatorTable &OperatorTable::of(MLIRContext *context) {
  return context->getOrLoadDialect<OnnxDialect>()->getOperators();
}

const schema::Operator *OperatorTable::find(StringRef domain, StringRef name) const {
  return describe(byDisplayName.lookup(schema::displayName(domain, name)));
}

const schema::Operator *OperatorTable::find(OperationName name) const {
  return describe(byOpName.lookup(name.getStringRef()));
}

const schema::Operator &operatorOf(OperationName name) {
  const schema::Operator *op = OperatorTable::of(name.getContext()).find(name);
  assert(op && "not an ONNX operator");
  return *op;
}

const schema::Parameter &parameterAt(ArrayRef<schema::Parameter> parameters, size_t position) {
  return parameters[std::min(position, parameters.size() - 1)];
}

SmallVector<Value> byPosition(Operation *op, ValueRange items) { return spread(op, items); }
SmallVector<Type> byPosition(Operation *op, TypeRange items) { return spread(op, items); }

std::string operatorName(Operation *op) {
  if (auto unknown = dyn_cast<UnknownOp>(op))
    return schema::displayName(unknown.getDomain(), unknown.getOpType());
  const schema::Operator &schema = operatorOf(op->getName());
  return schema::displayName(schema.domain, schema.name);
}

int originalVersion(Operation *op) {
  if (auto version = op->getAttrOfType<IntegerAttr>(versionAttribute))
    return static_cast<int>(version.getInt());
  return operatorOf(op->getName()).version;
}

SmallVector<StringRef> stringsOf(ArrayAttr strings) {
  return llvm::to_vector(strings.getAsValueRange<StringAttr>());
}

void buildOperator(OpBuilder &builder, OperationState &state, ArrayRef<Value> inputs,
                   ArrayRef<NamedAttribute> attributes, unsigned variadicResults) {
  SmallVector<bool> present;
  for (Value input : inputs) {
    present.push_back(bool(input));
    if (input)
      state.addOperands(input);
  }
  addSegments(builder, state, present);
  state.addAttributes(attributes);
  state.addTypes(deduceResultTypes(state.name, inputs, variadicResults));
  for (size_t count = operatorOf(state.name).graphs.size(); count > 0; --count)
    state.addRegion();
}

// onnx.Loop(none, %cond, %x) {attributes} : (operand types) -> result types body {...}

void printOperator(OpAsmPrinter &printer, Operation *op) {
  printer << '(';
  llvm::interleaveComma(byPosition(op, op->getOperands()), printer, [&](Value input) {
    if (input)
      printer << input;
    else
      printer << "none";
  });
  printer << ')';
  printer.printOptionalAttrDict(op->getAttrs(), {segmentsAttribute});
  printer << " : ";
  printer.printFunctionalType(op);
  for (auto [graph, region] : llvm::zip(operatorOf(op->getName()).graphs, op->getRegions())) {
    if (region.empty())
      continue;
    printer << ' ' << graph.name << ' ';
    printer.printRegion(region);
  }
}

ParseResult parseOperator(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SmallVector<bool> present;
  auto parseInput = [&]() -> ParseResult {
    present.push_back(failed(parser.parseOptionalKeyword("none")));
    return present.back() ? parser.parseOperand(operands.emplace_back()) : ParseResult(success());
  };
  FunctionType type;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseInput) ||
      parser.parseOptionalAttrDict(state.attributes) || parser.parseColonType(type) ||
      parser.resolveOperands(operands, type.getInputs(), parser.getNameLoc(), state.operands))
    return failure();
  if (failed(state.name.verifyInherentAttrs(state.attributes,
                                            [&] { return parser.emitError(parser.getNameLoc()); })))
    return failure();
  addSegments(parser.getBuilder(), state, present);
  state.addTypes(type.getResults());
  for (const schema::Attribute &graph : operatorOf(state.name).graphs) {
    Region *region = state.addRegion();
    if (succeeded(parser.parseOptionalKeyword(graph.name)) && parser.parseRegion(*region))
      return failure();
  }
  return success();
}

} // namespace nicolo::onnx
