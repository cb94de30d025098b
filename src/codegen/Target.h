// The machine that code is generated for, as the few numbers that kernels are shaped by.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <cstdint>

namespace nicolo {

struct Target {
  /// `features` are in LLVM's spelling, as "+avx2,-avx512f". A `tiling` of "avx512", "zen4", "avx2"
  /// or "neon" gives that machine's vectors and registers to these instructions, so that any
  /// machine can test its kernels.
  static Target get(llvm::StringRef triple, llvm::StringRef features, llvm::StringRef tiling = {});

  int64_t vectorBytes = 16;
  int64_t registers = 16;
  /// Whether a masked load or store costs no more than a plain one.
  bool hasCheapMasks = false;
  /// Whether one instruction multiplies a vector by powers of two, as AVX-512's vscalef does.
  bool hasScaling = false;
  /// Whether additions have two units of their own, beside the two that multiply and add.
  bool hasAdders = false;
  /// Whether the instructions are another machine's, because of a `tiling`.
  bool isEmulated = false;
  /// How the integers in two words are multiplied and added up.
  enum class Integers : uint8_t {
    Plain,   ///< two i16, by shifts and multiplications
    Pmaddwd, ///< two i16: the 8-bit instruction of these CPUs would saturate
    Vnni,    ///< four u8 by four i8
    Sdot,    ///< four i8
  } integers = Integers::Plain;
  int64_t l1Bytes = 32 << 10;
  int64_t l2Bytes = 512 << 10;

  /// The f32 elements in a vector.
  int64_t lanes() const { return vectorBytes / 4; }
  /// The widest register tile, in vectors.
  int64_t tileVectors() const { return registers / 8; }
  /// The rows of a register tile: beside its sums it needs a row of the right operand and one
  /// element of the left, and each row takes an address register.
  int64_t tileRows(int64_t vectors) const {
    return std::min<int64_t>((registers - vectors - 1) / vectors, 8);
  }
};

} // namespace nicolo
