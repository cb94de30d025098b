// The routines that LLVM calls where a CPU has no instruction, and that the C library lacks.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

namespace nicolo::rt {
namespace {

/// Rounds to nearest even, into a 16-bit format with `fractionBits` after the point.
uint16_t narrow(double value, int fractionBits) {
  constexpr int wideBits = 52;
  int bias = (1 << (14 - fractionBits)) - 1;
  uint64_t infinity = uint64_t(2 * bias + 1) << fractionBits;
  auto bits = std::bit_cast<uint64_t>(value);
  uint64_t sign = bits >> 63 << 15;
  if (std::isnan(value))
    return sign | infinity | 1U << (fractionBits - 1);

  int exponent = static_cast<int>(bits >> wideBits & 0x7FF) - 1023 + bias;
  int dropped = wideBits - fractionBits + std::max(1 - exponent, 0);
  if (dropped > wideBits + 1)
    return sign;
  uint64_t one = uint64_t{1} << wideBits;
  uint64_t significand = (bits & (one - 1)) | one;
  uint64_t bump = (uint64_t{1} << (dropped - 1)) - 1 + (significand >> dropped & 1);
  // The significand's leading one, and any carry out of it, add to the exponent.
  uint64_t magnitude =
      (uint64_t(std::max(exponent - 1, 0)) << fractionBits) + ((significand + bump) >> dropped);
  return sign | std::min(magnitude, infinity);
}

_Float16 toHalf(double value) { return std::bit_cast<_Float16>(narrow(value, 10)); }
__bf16 toBrain(double value) { return std::bit_cast<__bf16>(narrow(value, 7)); }

float widen(_Float16 half) {
  uint32_t bits = std::bit_cast<uint16_t>(half);
  uint32_t magnitude = bits & 0x7FFF;
  uint32_t wide = (magnitude << 13) + ((127 - 15) << 23);
  if (magnitude >= 0x7C00)
    wide |= 0x7F800000;
  else if (magnitude < 0x400)
    wide = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>(wide | (bits & 0x8000) << 16);
}

} // namespace

float halfToFloat(_Float16) asm("__extendhfsf2");
double halfToDouble(_Float16) asm("__extendhfdf2");
_Float16 floatToHalf(float) asm("__truncsfhf2");
_Float16 doubleToHalf(double) asm("__truncdfhf2");
__bf16 floatToBrain(float) asm("__truncsfbf2");
__bf16 doubleToBrain(double) asm("__truncdfbf2");
float floatPower(float, int) asm("__powisf2");
double doublePower(double, int) asm("__powidf2");

float halfToFloat(_Float16 x) { return widen(x); }
double halfToDouble(_Float16 x) { return widen(x); }
_Float16 floatToHalf(float x) { return toHalf(x); }
_Float16 doubleToHalf(double x) { return toHalf(x); }
__bf16 floatToBrain(float x) { return toBrain(x); }
__bf16 doubleToBrain(double x) { return toBrain(x); }
float floatPower(float x, int n) { return static_cast<float>(std::pow(x, n)); }
double doublePower(double x, int n) { return std::pow(x, n); }

} // namespace nicolo::rt
