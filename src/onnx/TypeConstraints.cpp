// Checks and deduces types by the schemas' constraints, which spell them as "seq(tensor(float))".
#include "core/Error.h"
#include "onnx/OperatorTable.h"
#include "onnx/Ops.h"
#include "schema/Schemas.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace nicolo::onnx {

std::string spell(ElementType element) {
  return StringRef(proto::TensorProto::DataType_Name(static_cast<int>(element))).lower();
}

/// ONNX's spelling of `type`, cut off where the type stops being known.
static std::string spell(Type type) {
  auto wrap = [](const std::string &head, const std::string &inner) {
    return head + inner + (inner.ends_with(')') ? ")" : "");
  };
  if (auto tensor = dyn_cast<core::TensorType>(type))
    return tensor.getElement() == ElementType::Undefined
               ? "tensor("
               : "tensor(" + spell(tensor.getElement()) + ")";
  if (auto sequence = dyn_cast<core::SequenceType>(type))
    return wrap("seq(", spell(sequence.getContent()));
  if (auto optional = dyn_cast<core::OptionalType>(type))
    return wrap("optional(", spell(optional.getContent()));
  if (auto map = dyn_cast<core::MapType>(type))
    return wrap("map(" + spell(map.getKey()) + ",", spell(map.getContent()));
  if (auto box = dyn_cast<core::BoxType>(type))
    return spell(box.getContent());
  return isa<core::UnknownType>(type) ? "" : "none";
}

/// For messages, where "tensor(float)" is just "float".
static std::string describe(StringRef spelling) {
  if (spelling.starts_with("tensor(") && spelling.ends_with(")"))
    return spelling.drop_front(strlen("tensor(")).drop_back().str();
  return spelling.ends_with(")") ? spelling.str() : spelling.str() + "...)";
}

bool fitsTypes(Type type, StringRef types) {
  std::string spelling = spell(type);
  return llvm::any_of(llvm::split(types, ' '),
                      [&](StringRef allowed) { return allowed.starts_with(spelling); });
}

void checkOperandTypes(Operation *op, TypeRange operandTypes) {
  checkInputTypes(operatorOf(op->getName()), byPosition(op, operandTypes));
}

void checkInputTypes(const schema::Operator &schema, ArrayRef<Type> inputTypes) {
  struct Binding {
    std::string spelling;
    StringRef input;
  };
  llvm::StringMap<Binding> bindings;
  for (auto [position, type] : llvm::enumerate(inputTypes)) {
    if (!type)
      continue;
    const schema::Parameter &input = parameterAt(schema.inputs, position);
    std::string spelling = spell(type);
    if (!fitsTypes(type, input.types)) {
      auto allowed = llvm::map_to_vector(llvm::split(input.types, ' '), describe);
      throw Error(schema.name + "'s input '" + input.name + "' cannot be " + describe(spelling) +
                  "; it takes " + llvm::join(allowed, ", "));
    }
    if (input.typeVariable.empty())
      continue;
    Binding &bound = bindings[input.typeVariable];
    if (spelling.starts_with(bound.spelling))
      bound = {spelling, input.name};
    else if (!bound.spelling.starts_with(spelling))
      throw Error(schema.name + "'s inputs must have the same type, but '" + bound.input + "' is " +
                  describe(bound.spelling) + " and '" + input.name + "' is " + describe(spelling));
  }
}

Type deduceType(MLIRContext *context, const schema::Operator &schema,
                const schema::Parameter &output, ArrayRef<Value> inputs) {
  for (auto [position, input] : llvm::enumerate(inputs)) {
    auto tensor = input ? dyn_cast<core::TensorType>(input.getType()) : nullptr;
    if (tensor && tensor.getElement() != ElementType::Undefined && !output.typeVariable.empty() &&
        parameterAt(schema.inputs, position).typeVariable == output.typeVariable)
      return core::TensorType::getUnranked(context, tensor.getElement());
  }
  if (!llvm::all_of(llvm::split(output.types, ' '),
                    [](StringRef type) { return type.starts_with("tensor("); }))
    return core::UnknownType::get(context);

  proto::TensorProto::DataType only = proto::TensorProto::UNDEFINED;
  if (!StringRef(output.types).contains(' '))
    proto::TensorProto::DataType_Parse(StringRef(describe(output.types)).upper(), &only);
  return core::TensorType::getUnranked(context, static_cast<ElementType>(only));
}

SmallVector<Type> deduceResultTypes(OperationName name, ArrayRef<Value> inputs,
                                    unsigned variadicResults) {
  const schema::Operator &schema = operatorOf(name);
  SmallVector<Type> types;
  for (const schema::Parameter &output : schema.outputs)
    types.append(output.arity == schema::Arity::Variadic ? variadicResults : 1,
                 deduceType(name.getContext(), schema, output, inputs));
  return types;
}

} // namespace nicolo::onnx
