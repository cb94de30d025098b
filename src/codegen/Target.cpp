// Describes a target from its instruction sets.
#include "codegen/Target.h"

#include "llvm/ADT/StringExtras.h"

namespace nicolo {

Target Target::get(llvm::StringRef triple, llvm::StringRef features, llvm::StringRef tiling) {
  if (!tiling.empty()) {
    Target other = tiling == "neon"
                       ? get("aarch64", "")
                       : get("x86_64", tiling == "avx2" ? "+avx" : "+avx512bw,+avx512vl");
    other.isEmulated = true;
    other.hasAdders = tiling == "zen4";
    other.hasScaling = false;
    other.integers = Integers::Plain;
    return other;
  }
  auto has = [&](llvm::StringRef name) { return llvm::is_contained(split(features, ','), name); };
  if (triple.starts_with("aarch64"))
    return {.registers = 32, .integers = has("+dotprod") ? Integers::Sdot : Integers::Plain};
  if (has("+avx512bw") && has("+avx512vl"))
    return {.vectorBytes = 64,
            .registers = 32,
            .hasCheapMasks = true,
            .hasScaling = true,
            .hasAdders = has("+clzero"), // only AMD's Zen has this instruction
            .integers = has("+avx512vnni") ? Integers::Vnni : Integers::Pmaddwd,
            .l2Bytes = 1 << 20};
  return {.vectorBytes = has("+avx") ? 32 : 16,
          .integers = has("+avxvnni")                ? Integers::Vnni
                      : has("+avx") && !has("+avx2") ? Integers::Plain
                                                     : Integers::Pmaddwd};
}

} // namespace nicolo
