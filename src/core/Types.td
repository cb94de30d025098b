// The types and attributes that the onnx and core dialects share.
#ifndef NICOLO_CORE_TYPES
#define NICOLO_CORE_TYPES

include "core/Dialect.td"
include "mlir/IR/AttrTypeBase.td"

class Core_Type<string name, string word> : TypeDef<Core_Dialect, name> {
  let mnemonic = word;
}

def Core_Tensor : Core_Type<"Tensor", "tensor"> {
  let summary = "a tensor with symbolic dimensions, such as f32[s0,3], or without a rank: f32[*]";
  let parameters = (ins "::nicolo::ElementType":$element, "bool":$ranked, "::nicolo::Dims":$dims);
  let builders = [
    TypeBuilder<(ins "::nicolo::ElementType":$element, "::llvm::ArrayRef<::nicolo::Dim>":$shape), [{
      return $_get($_ctxt, element, true, ::nicolo::Dims(shape));
    }]>
  ];
  let genAccessors = 0;
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    static TensorType getUnranked(::mlir::MLIRContext *context, ElementType element) {
      return get(context, element, false, {});
    }
    ElementType getElement() const;
    bool hasRank() const;
    ::llvm::ArrayRef<Dim> getShape() const;
    int64_t getRank() const { return static_cast<int64_t>(getShape().size()); }
    /// The number of elements if every dimension is a constant; INT64_MAX if that overflows.
    std::optional<int64_t> getStaticSize() const;
    TensorType withShape(::llvm::ArrayRef<Dim> shape) const {
      return get(getContext(), getElement(), shape);
    }
    TensorType withElement(ElementType element) const {
      return get(getContext(), element, hasRank(), Dims(getShape()));
    }
    /// Such as "f32[s0,3]".
    std::string str() const;
  }];
}

class Core_Holder<string name, string word, string text> : Core_Type<name, word> {
  let summary = text;
  let parameters = (ins "::mlir::Type":$content);
  let assemblyFormat = "`<` $content `>`";
}

def Core_Sequence : Core_Holder<"Sequence", "sequence", "a sequence of values">;
def Core_Optional : Core_Holder<"Optional", "optional", "a value, or none">;
def Core_Box : Core_Holder<"Box", "box", "a tensor as a counted heap value">;

def Core_Map : Core_Type<"Map", "map"> {
  let summary = "a map from integers or strings to values";
  let parameters = (ins "::nicolo::ElementType":$key, "::mlir::Type":$content);
  let hasCustomAssemblyFormat = 1;
}

def Core_Unknown : Core_Type<"Unknown", "unknown"> {
  let summary = "a value whose type is not inferred yet";
}

def Core_DimsAttr : AttrDef<Core_Dialect, "Dims"> {
  let mnemonic = "dims";
  let summary = "a list of symbolic integers";
  let parameters = (ins "::nicolo::Dims":$dims);
  let genAccessors = 0;
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{ ::llvm::ArrayRef<Dim> getValue() const; }];
  let returnType = "::llvm::ArrayRef<::nicolo::Dim>";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::nicolo::core::DimsAttr::get($_builder.getContext(), ::nicolo::Dims($0))";
}

def Core_WeightAttr : AttrDef<Core_Dialect, "Weight"> {
  let mnemonic = "weight";
  let summary = "a constant tensor, whose bytes stay outside the IR";
  let parameters = (ins "::nicolo::core::TensorType":$tensorType, "::nicolo::BlobRef":$blob);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    static WeightAttr get(TensorType type, BlobRef blob) {
      return get(type.getContext(), type, std::move(blob));
    }
    /// Copies `values`, which are laid out as the type's elements are in memory.
    template <typename T> static WeightAttr of(TensorType type, ::llvm::ArrayRef<T> values) {
      return get(type, Blob::copy({reinterpret_cast<const char *>(values.data()),
                                   values.size() * sizeof(T)}));
    }
    /// The bytes of a string tensor are size + 1 offsets (int64) into the text that follows them.
    static WeightAttr ofStrings(TensorType type, ::llvm::ArrayRef<::llvm::StringRef> strings);

    TensorType getType() const { return getTensorType(); }
    /// These need not be aligned.
    ::llvm::ArrayRef<char> getBytes() const { return getBlob()->bytes(); }
    int64_t size() const { return getTensorType().getStaticSize().value_or(0); }
    /// An integer's value, or the raw bits of any other element of up to 8 bytes.
    int64_t getInteger(int64_t index) const;
    double getFloat(int64_t index) const;
    ::llvm::StringRef getString(int64_t index) const;
  }];
}

#endif
