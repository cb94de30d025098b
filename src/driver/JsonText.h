// JSON holds only valid UTF-8, and a model may hold any bytes.
#pragma once

#include "llvm/Support/JSON.h"

namespace nicolo {

inline std::string jsonText(llvm::StringRef bytes) {
  return llvm::json::isUTF8(bytes) ? bytes.str() : llvm::json::fixUTF8(bytes);
}

inline llvm::json::Array jsonTexts(llvm::ArrayRef<std::string> texts) {
  return llvm::json::Array(llvm::map_range(texts, jsonText));
}

} // namespace nicolo
