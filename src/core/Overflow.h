// Decides whether a polynomial over sizes equals its value in a fixed-width integer type.
// Addition and multiplication commute with wrapping, so the folder postpones this question until
// a division, a comparison or a widening cast reads the value.
#pragma once

#include "core/Dim.h"
#include "core/ElementType.h"

namespace nicolo {

/// Whether `value` cannot have wrapped in `type`.
bool fitsType(const Dim &value, ElementType type);

/// Whether `value` has the form of a size, and so exceeds int32 only for a tensor of about that
/// many elements. `isStrict` also excludes products and all but the smallest coefficients.
bool isLikelyInt32Size(const Dim &value, bool isStrict);

} // namespace nicolo
