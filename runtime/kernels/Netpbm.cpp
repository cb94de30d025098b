// Decodes binary PGM and PPM files.
#include "Netpbm.h"

namespace nicolo::rt {
namespace {

constexpr int64_t maxHeaderNumber = 1 << 24;

bool isWhitespace(uint8_t byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

/// Consumes a decimal number, the whitespace and comments before it, and one whitespace character
/// after it. Returns 0 if there is no such number up to `maxHeaderNumber`.
int64_t readHeaderNumber(std::span<const uint8_t> &rest) {
  size_t index = 0;
  for (bool isInComment = false; index < rest.size(); ++index) {
    isInComment = rest[index] == '#' || (isInComment && rest[index] != '\n' && rest[index] != '\r');
    if (!isInComment && !isWhitespace(rest[index]))
      break;
  }
  int64_t number = 0;
  for (; index < rest.size() && rest[index] >= '0' && rest[index] <= '9'; ++index)
    if ((number = 10 * number + rest[index] - '0') > maxHeaderNumber)
      return 0;
  if (index == rest.size() || (!isWhitespace(rest[index]) && rest[index] != '#'))
    return 0;
  rest = rest.subspan(index + isWhitespace(rest[index]));
  return number;
}

} // namespace

Value *decodeNetpbm(Context &context, std::span<const uint8_t> file) {
  int64_t channelCount = file[1] == '6' ? 3 : 1;
  std::span rest = file.subspan(2);
  int64_t width = readHeaderNumber(rest), height = readHeaderNumber(rest);
  auto maxSample = static_cast<uint32_t>(readHeaderNumber(rest));
  int64_t sampleBytes = maxSample > UINT8_MAX ? 2 : 1;
  if (width == 0 || height == 0 || maxSample == 0 || maxSample > UINT16_MAX ||
      std::ssize(rest) < height * width * channelCount * sampleBytes)
    return nullptr;

  const int64_t shape[] = {height, width, 3};
  Value *image = newTensor(context, NICOLO_UINT8, shape);
  std::span pixels = image->elements<uint8_t>();
  if (channelCount == 3 && maxSample == UINT8_MAX) {
    std::memcpy(pixels.data(), rest.data(), pixels.size());
    return image;
  }
  for (size_t index = 0; uint8_t &result : pixels) {
    const uint8_t *bytes = &rest[(channelCount == 3 ? index : index / 3) * sampleBytes];
    uint32_t sample =
        std::min<uint32_t>(sampleBytes == 2 ? bytes[0] << 8 | bytes[1] : bytes[0], maxSample);
    result = maxSample == UINT8_MAX ? sample : (sample * UINT8_MAX + maxSample / 2) / maxSample;
    ++index;
  }
  return image;
}

} // namespace nicolo::rt
