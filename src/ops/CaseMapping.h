// The lowercase and uppercase mappings of a locale.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <functional>

namespace nicolo {

enum class LetterCase : uint8_t { Lower, Upper };

/// From one code point to one code point, like towlower and towupper.
using CaseMapping = std::function<int32_t(int32_t)>;

/// An empty `locale` stands for en_US. Throws an Error if `locale` is not the name of a locale.
CaseMapping getCaseMapping(llvm::StringRef locale, LetterCase target);

} // namespace nicolo
