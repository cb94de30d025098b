// The checksum of a weight file, which the compiler writes and the runtime verifies.
#pragma once

#include "Abi.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

namespace nicolo::rt {

/// Four lanes of XXH64's round function. It detects accidental damage, not forgery. The round is a
/// bijection in each argument, so a change within one 8-byte word always changes the digest.
class WeightDigest {
public:
  /// The size of `bytes` must be a multiple of 32.
  void update(std::span<const char> bytes) {
    std::array state = lanes; // A local cannot alias `bytes`.
    for (size_t offset = 0; offset + sizeof state <= bytes.size(); offset += sizeof state)
      for (size_t lane = 0; lane < state.size(); ++lane) {
        uint64_t word = 0;
        std::memcpy(&word, &bytes[offset + lane * sizeof word], sizeof word);
        state[lane] = mixWord(state[lane], word);
      }
    lanes = state;
  }

  std::array<uint64_t, 2> getValue() const {
    return {mixWord(lanes[0], lanes[1]), mixWord(lanes[2], lanes[3])};
  }

private:
  static uint64_t mixWord(uint64_t lane, uint64_t word) {
    return std::rotl(lane + word * 0xC2B2AE3D27D4EB4F, 31) * 0x9E3779B185EBCA87;
  }

  std::array<uint64_t, 4> lanes = {1, 2, 3, 4};
};

/// Whether `file`, which starts with a WeightFileHeader and has all its `fileBytes`, is unchanged
/// since it was written.
inline bool hasValidDigest(const char *file) {
  WeightFileHeader header;
  std::memcpy(&header, file, sizeof header);
  constexpr size_t start = WeightFileHeader::weightsOffset;
  WeightDigest digest;
  digest.update({file + start, file + header.fileBytes});
  return std::ranges::equal(digest.getValue(), header.digest) &&
         std::all_of(file + sizeof header, file + start, [](char byte) { return byte == 0; });
}

} // namespace nicolo::rt
