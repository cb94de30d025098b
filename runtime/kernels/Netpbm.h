// Decodes binary PGM and PPM files. Debian's stb_image overruns a buffer on 16-bit samples, and
// ignores both the maximum sample value and a truncated raster.
#pragma once

#include "Call.h"

namespace nicolo::rt {

/// `file` starts with "P5" or "P6". Returns uint8[height, width, 3], or null if it is not valid.
Value *decodeNetpbm(Context &context, std::span<const uint8_t> file);

} // namespace nicolo::rt
