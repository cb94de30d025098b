// Reads what a library declares about its model.
#pragma once

#include "NumPy.h"
#include "include/nicolo.h"

namespace nicolo::python {

/// Returns a nicolo.types.Signature.
nb::object readSignature(const nicolo_model &model);

} // namespace nicolo::python
