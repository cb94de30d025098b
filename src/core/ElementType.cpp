// The table of element types.
#include "core/ElementType.h"

#include "core/Error.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/MathExtras.h"

#include <array>

namespace nicolo {
namespace {

enum Family : uint8_t { Float, Signed, Unsigned, Other };

struct Facts {
  llvm::StringLiteral name;
  Family family;
  int bits;
  const llvm::fltSemantics &(*semantics)() = nullptr;
};

using llvm::APFloat;
constexpr std::array table = {
    Facts{"undefined", Other, 0},
    Facts{"f32", Float, 32, APFloat::IEEEsingle},
    Facts{"u8", Unsigned, 8},
    Facts{"i8", Signed, 8},
    Facts{"u16", Unsigned, 16},
    Facts{"i16", Signed, 16},
    Facts{"i32", Signed, 32},
    Facts{"i64", Signed, 64},
    Facts{"string", Other, 64},
    Facts{"bool", Other, 1},
    Facts{"f16", Float, 16, APFloat::IEEEhalf},
    Facts{"f64", Float, 64, APFloat::IEEEdouble},
    Facts{"u32", Unsigned, 32},
    Facts{"u64", Unsigned, 64},
    Facts{"complex64", Other, 64},
    Facts{"complex128", Other, 128},
    Facts{"bf16", Float, 16, APFloat::BFloat},
    Facts{"f8e4m3fn", Float, 8, APFloat::Float8E4M3FN},
    Facts{"f8e4m3fnuz", Float, 8, APFloat::Float8E4M3FNUZ},
    Facts{"f8e5m2", Float, 8, APFloat::Float8E5M2},
    Facts{"f8e5m2fnuz", Float, 8, APFloat::Float8E5M2FNUZ},
    Facts{"u4", Unsigned, 4},
    Facts{"i4", Signed, 4},
    Facts{"f4e2m1", Float, 4, APFloat::Float4E2M1FN},
    Facts{"f8e8m0", Float, 8, APFloat::Float8E8M0FNU},
    Facts{"u2", Unsigned, 2},
    Facts{"i2", Signed, 2},
    Facts{"f6e2m3", Float, 6, APFloat::Float6E2M3FN},
    Facts{"f6e3m2", Float, 6, APFloat::Float6E3M2FN},
};

const Facts &factsOf(ElementType type) { return table[static_cast<size_t>(type)]; }

} // namespace

llvm::StringRef nameOf(ElementType type) { return factsOf(type).name; }

std::optional<ElementType> parseElementType(llvm::StringRef name) {
  for (size_t code = 0; code < table.size(); ++code)
    if (table[code].name == name)
      return static_cast<ElementType>(code);
  return std::nullopt;
}

ElementType elementTypeFromOnnx(int64_t code) {
  if (code <= 0 || code >= static_cast<int64_t>(table.size()))
    throw Error("there is no element type with the number " + llvm::Twine(code));
  return static_cast<ElementType>(code);
}

int bitWidth(ElementType type) { return factsOf(type).bits; }
int64_t byteWidth(ElementType type) { return (bitWidth(type) + 7) / 8; }
bool isFloat(ElementType type) { return factsOf(type).family == Float; }
bool isSigned(ElementType type) { return factsOf(type).family == Signed; }
bool isInteger(ElementType type) { return isSigned(type) || factsOf(type).family == Unsigned; }

bool isStorageOnly(ElementType type) {
  if (isFloat(type))
    return bitWidth(type) <= 8;
  return isInteger(type) ? bitWidth(type) < 8 : type != ElementType::Bool;
}

const llvm::fltSemantics &floatSemantics(ElementType type) { return factsOf(type).semantics(); }

int64_t lowestInteger(ElementType type) {
  return isSigned(type) ? llvm::minIntN(bitWidth(type)) : 0;
}

int64_t highestInteger(ElementType type) {
  return isSigned(type) ? llvm::maxIntN(bitWidth(type))
                        : static_cast<int64_t>(llvm::maxUIntN(bitWidth(type)));
}

} // namespace nicolo
