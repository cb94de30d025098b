// The element types of tensors, and the facts about each.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <optional>

namespace llvm {
struct fltSemantics;
} // namespace llvm

namespace nicolo {

/// Numbered as ONNX's TensorProto.DataType, and so as in the C interface.
enum class ElementType : uint8_t {
  Undefined,
  F32,
  U8,
  I8,
  U16,
  I16,
  I32,
  I64,
  String,
  Bool,
  F16,
  F64,
  U32,
  U64,
  Complex64,
  Complex128,
  BF16,
  F8E4M3FN,
  F8E4M3FNUZ,
  F8E5M2,
  F8E5M2FNUZ,
  U4,
  I4,
  F4E2M1,
  F8E8M0,
  U2,
  I2,
  F6E2M3,
  F6E3M2,
};

/// The name in IR and messages, such as "f32".
llvm::StringRef nameOf(ElementType type);
std::optional<ElementType> parseElementType(llvm::StringRef name);
/// The type with ONNX's number `code`. Throws if there is none.
ElementType elementTypeFromOnnx(int64_t code);

/// The bits that carry the value.
int bitWidth(ElementType type);
/// The bytes that an element takes in memory. Types below a byte take a whole one.
int64_t byteWidth(ElementType type);

bool isFloat(ElementType type);
/// Signed or unsigned, and not bool.
bool isInteger(ElementType type);
bool isSigned(ElementType type);
/// Types that are only moved as bits: arithmetic on them goes through a cast.
bool isStorageOnly(ElementType type);
const llvm::fltSemantics &floatSemantics(ElementType type);

/// The least and greatest values of an integer type or bool. U64's greatest is all ones.
int64_t lowestInteger(ElementType type);
int64_t highestInteger(ElementType type);

} // namespace nicolo
