// ImageDecoder.
#include "ops/Builder.h"

using enum nicolo::ElementType;

namespace nicolo::ops {

Results imageDecoder(Builder &b, onnx::ImageDecoderOp op) {
  llvm::StringRef format = op.getPixelFormat();
  requireSupported(llvm::is_contained({"RGB", "BGR", "Grayscale"}, format),
                   "pixel_format must be RGB, BGR or Grayscale, not '", format, "'");
  Tensor rgb = b.call("decode_image", b[op.getEncodedStream()],
                      b.tensorType(U8, {Dim::unknown(), Dim::unknown(), 3}))[0];
  if (format != "Grayscale")
    return format == "RGB" ? rgb : slice(rgb, 2, 2, 3, -1);
  // The luma of ITU-R BT.601, in 16-bit fixed point.
  auto channel = [&](int64_t number) { return cast(slice(rgb, 2, number, 1), I32); };
  return cast((channel(0) * 19595 + channel(1) * 38470 + channel(2) * 7471 + 0x8000) >> 16, U8);
}

} // namespace nicolo::ops
