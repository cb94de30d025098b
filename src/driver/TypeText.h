// Spells a type as the runtime's messages do: "float32[batch,3]".
#pragma once

#include "runtime/Message.h"

#include <string>

namespace nicolo {

/// Of a nicolo_type or a nicolo_value.
template <typename Typed> std::string typeText(const Typed &typed) {
  char text[512];
  rt::Message(text) << typed;
  return text;
}

} // namespace nicolo
