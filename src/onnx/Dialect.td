// The onnx dialect's hand-written part: the classes that the generated ops use, and two more ops.

include "mlir/IR/OpBase.td"

def Onnx_Dialect : Dialect {
  let name = "onnx";
  let cppNamespace = "::nicolo::onnx";
  let summary = "One op for each ONNX operator";
  let dependentDialects = ["::nicolo::core::CoreDialect"];
  let extraClassDeclaration = [{
    const OperatorTable &getOperators() const { return *operators; }

  private:
    std::shared_ptr<const OperatorTable> operators;
  }];
}

// `types` holds ONNX's spellings between spaces. A type that is not known yet fits.
class OnnxType<string types>
    : Type<CPred<"::nicolo::onnx::fitsTypes($_self, \"" # types # "\")">, "one of " # types>;

class OnnxOrNone<Type type> : AnyTypeOf<[type, NoneType]>;

def OnnxInt : Attr<I64Attr.predicate, "integer"> {
  let storageType = "::mlir::IntegerAttr";
  let returnType = "int64_t";
  let convertFromStorage = "$_self.getInt()";
  let constBuilderCall = "$_builder.getI64IntegerAttr($0)";
}

def OnnxFloat : Attr<F32Attr.predicate, "float"> {
  let storageType = "::mlir::FloatAttr";
  let returnType = "float";
  let convertFromStorage = "$_self.getValue().convertToFloat()";
  let constBuilderCall = "$_builder.getF32FloatAttr($0)";
}

def OnnxString : StringBasedAttr<StrAttr.predicate, "string">;

def OnnxStrings : Attr<StrArrayAttr.predicate, "list of strings"> {
  let storageType = "::mlir::ArrayAttr";
  let returnType = "::llvm::SmallVector<::llvm::StringRef>";
  let convertFromStorage = "::nicolo::onnx::stringsOf($_self)";
  let constBuilderCall = "$_builder.getStrArrayAttr($0)";
}

def OnnxTensor : Attr<CPred<"::llvm::isa<::nicolo::core::WeightAttr>($_self)">, "tensor"> {
  let storageType = "::nicolo::core::WeightAttr";
  let returnType = "::nicolo::core::WeightAttr";
  let convertFromStorage = "$_self";
}

// All operators share one builder and one syntax, which read the operator's schema.
class OnnxOperator<string mnemonic, list<Trait> traits> : Op<Onnx_Dialect, mnemonic, traits> {
  let skipDefaultBuilders = 1;
  let builders = [
    OpBuilder<(ins "::llvm::ArrayRef<::mlir::Value>":$inputs,
                   CArg<"::llvm::ArrayRef<::mlir::NamedAttribute>", "{}">:$attributes,
                   CArg<"unsigned", "1">:$variadicResults),
              "buildOperator($_builder, $_state, inputs, attributes, variadicResults);">
  ];
  let hasCustomAssemblyFormat = 1;
  let extraClassDefinition = [{
    ::mlir::ParseResult $cppClass::parse(::mlir::OpAsmParser &parser,
                                         ::mlir::OperationState &state) {
      return parseOperator(parser, state);
    }
    void $cppClass::print(::mlir::OpAsmPrinter &printer) { printOperator(printer, *this); }
  }];
}

def Onnx_YieldOp : Op<Onnx_Dialect, "yield", [Terminator]> {
  let summary = "The outputs of a subgraph or a function body";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Onnx_UnknownOp : Op<Onnx_Dialect, "unknown"> {
  let summary = "A node whose operator is not in the dialect";
  let description = [{
    It keeps the model printable, and lets the compiler list all unsupported nodes at once.
    `absent_inputs` holds the positions of inputs that the node leaves out. Each subgraph is a
    region, and its entry in `node_attributes` is that region's index.
  }];
  let arguments = (ins Variadic<AnyType>:$inputs, StrAttr:$domain, StrAttr:$op_type,
                       OnnxInt:$opset, DictionaryAttr:$node_attributes,
                       DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">:$absent_inputs);
  let results = (outs Variadic<AnyType>:$outputs);
  let regions = (region VariadicRegion<SizedRegion<1>>:$graphs);
  let assemblyFormat = [{
    $domain $op_type `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs) $graphs
  }];
}
