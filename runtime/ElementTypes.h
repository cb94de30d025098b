// The name and size of each element type of the C interface.
#pragma once

#include "include/nicolo.h"

#include <iterator>

namespace nicolo::rt {

struct ElementInfo {
  char name[18]; // as in NumPy and ml_dtypes
  uint8_t bytes;
  uint8_t alignment;
};

inline constexpr ElementInfo elementInfos[] = {
    {"unknown", 0, 1},
    {"float32", 4, 4},
    {"uint8", 1, 1},
    {"int8", 1, 1},
    {"uint16", 2, 2},
    {"int16", 2, 2},
    {"int32", 4, 4},
    {"int64", 8, 8},
    {"string", sizeof(nicolo_string), 8},
    {"bool", 1, 1},
    {"float16", 2, 2},
    {"float64", 8, 8},
    {"uint32", 4, 4},
    {"uint64", 8, 8},
    {"complex64", 8, 4},
    {"complex128", 16, 8},
    {"bfloat16", 2, 2},
    {"float8_e4m3fn", 1, 1},
    {"float8_e4m3fnuz", 1, 1},
    {"float8_e5m2", 1, 1},
    {"float8_e5m2fnuz", 1, 1},
    {"uint4", 1, 1},
    {"int4", 1, 1},
    {"float4_e2m1fn", 1, 1},
    {"float8_e8m0fnu", 1, 1},
    {"uint2", 1, 1},
    {"int2", 1, 1},
    {"float6_e2m3fn", 1, 1},
    {"float6_e3m2fn", 1, 1},
};

/// A number that names no type gives "unknown", of size zero.
constexpr const ElementInfo &elementInfo(int64_t type) {
  return elementInfos[type > 0 && type < std::ssize(elementInfos) ? type : 0];
}

} // namespace nicolo::rt
