// Converts between ONNX's TypeProto and the types of the IR.
#include "onnx/ProtoTypes.h"

#include "core/Error.h"

using namespace mlir;

namespace nicolo::onnx {

static Type importTensorType(MLIRContext *context, const proto::TypeProto::Tensor &tensor) {
  ElementType element =
      tensor.elem_type() ? elementTypeFromOnnx(tensor.elem_type()) : ElementType::Undefined;
  if (!tensor.has_shape())
    return core::TensorType::getUnranked(context, element);
  Dims dims;
  for (const proto::TensorShapeProto::Dimension &dim : tensor.shape().dim()) {
    if (dim.dim_value() > maxExtent)
      throw Error("the dimension " + Twine(dim.dim_value()) + " is too large");
    // Some exporters write -1 for a dynamic dimension.
    dims.push_back(dim.has_dim_value() && dim.dim_value() >= 0 ? dim.dim_value() : Dim::unknown());
  }
  return core::TensorType::get(context, element, ArrayRef<Dim>(dims));
}

Type importType(MLIRContext *context, const proto::TypeProto &type) {
  switch (type.value_case()) {
  case proto::TypeProto::VALUE_NOT_SET: return core::UnknownType::get(context);
  case proto::TypeProto::kTensorType: return importTensorType(context, type.tensor_type());
  case proto::TypeProto::kSequenceType:
    return core::SequenceType::get(context, importType(context, type.sequence_type().elem_type()));
  case proto::TypeProto::kOptionalType:
    return core::OptionalType::get(context, importType(context, type.optional_type().elem_type()));
  case proto::TypeProto::kMapType:
    return core::MapType::get(context, elementTypeFromOnnx(type.map_type().key_type()),
                              importType(context, type.map_type().value_type()));
  default: throw Error("sparse and opaque values are not supported");
  }
}

proto::TypeProto exportType(Type type) {
  proto::TypeProto result;
  if (auto box = dyn_cast<core::BoxType>(type))
    return exportType(box.getContent());
  if (auto tensor = dyn_cast<core::TensorType>(type)) {
    result.mutable_tensor_type()->set_elem_type(static_cast<int32_t>(tensor.getElement()));
    if (!tensor.hasRank())
      return result;
    proto::TensorShapeProto *shape = result.mutable_tensor_type()->mutable_shape();
    for (const Dim &dim : tensor.getShape()) {
      proto::TensorShapeProto::Dimension *exported = shape->add_dim();
      if (std::optional<int64_t> size = dim.constant())
        exported->set_dim_value(*size);
    }
  } else if (auto sequence = dyn_cast<core::SequenceType>(type)) {
    *result.mutable_sequence_type()->mutable_elem_type() = exportType(sequence.getContent());
  } else if (auto optional = dyn_cast<core::OptionalType>(type)) {
    *result.mutable_optional_type()->mutable_elem_type() = exportType(optional.getContent());
  } else if (auto map = dyn_cast<core::MapType>(type)) {
    result.mutable_map_type()->set_key_type(static_cast<int32_t>(map.getKey()));
    *result.mutable_map_type()->mutable_value_type() = exportType(map.getContent());
  }
  return result;
}

} // namespace nicolo::onnx
