// Reads what a library declares about its model.
#include "Signature.h"

#include "Values.h"

#include <span>

namespace nicolo::python {

/// The C interface spells a NUL in metadata as the bytes C0 80.
static nb::object decodeMetadata(const char *text) {
  nb::object bytes = nb::bytes(text).attr("replace")(nb::bytes("\xC0\x80"), nb::bytes("", 1));
  return bytes.attr("decode")("utf-8", "surrogateescape");
}

static nb::object readShape(const nicolo_type &type) {
  if (type.kind != NICOLO_TENSOR || type.rank < 0)
    return nb::none();
  nb::list shape;
  for (auto [size, name] : std::span(type.dims, type.rank)) {
    if (size >= 0)
      shape.append(size);
    else
      shape.append(name ? nb::object(decode(name)) : nb::none());
  }
  return shape;
}

static nb::object readType(nb::handle types, const nicolo_type *type) {
  if (!type)
    return nb::none();
  return types.attr("ValueType")(type->kind, type->element_type, readShape(*type),
                                 readType(types, type->inner));
}

static nb::list readPorts(nb::handle types, std::span<const nicolo_port> ports) {
  nb::list arguments;
  for (const nicolo_port &port : ports)
    arguments.append(types.attr("NodeArg")(decode(port.name), readType(types, port.type),
                                           (port.flags & NICOLO_PORT_HAS_DEFAULT) != 0));
  return arguments;
}

nb::object readSignature(const nicolo_model &model) {
  nb::module_ types = nb::module_::import_("nicolo.types");
  nb::dict properties;
  for (auto [key, value] : std::span(model.properties, model.property_count))
    properties[decodeMetadata(key)] = decodeMetadata(value);
  nb::object metadata = types.attr("ModelMetadata")(
      decodeMetadata(model.producer_name), decodeMetadata(model.graph_name),
      decodeMetadata(model.domain), decodeMetadata(model.description),
      decodeMetadata(model.graph_description), model.version, properties);
  return types.attr("Signature")(readPorts(types, {model.inputs, model.input_count}),
                                 readPorts(types, {model.outputs, model.output_count}),
                                 readPorts(types, {model.frozen, model.frozen_count}), metadata);
}

} // namespace nicolo::python
