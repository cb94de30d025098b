// Each target's instruction for sums of integer products.
#include "codegen/DotProducts.h"

using namespace mlir;

namespace nicolo {

Value addDotProducts(Emitter &e, Value left, Value right, Value sums) {
  Type type = sums.getType();
  int64_t vectorBits = 8 * e.target.vectorBytes;
  auto call = [&](const std::string &name, int64_t bits, Values operands) -> Value {
    Type parts = VectorType::get(vectorBits / bits, e.builder.getIntegerType(bits));
    for (Value words : {left, right})
      operands.push_back(e.make<LLVM::BitcastOp>(parts, words));
    return e.make<LLVM::CallIntrinsicOp>(type, e.builder.getStringAttr(name), operands)
        .getResults();
  };
  switch (e.target.integers) {
  case Target::Integers::Vnni:
    return call("llvm.x86.avx512.vpdpbusd." + std::to_string(vectorBits), 8, {sums});
  case Target::Integers::Sdot: return call("llvm.aarch64.neon.sdot", 8, {sums});
  case Target::Integers::Pmaddwd:
    return e.make<arith::AddIOp>(sums, call(vectorBits == 512   ? "llvm.x86.avx512.pmaddw.d.512"
                                            : vectorBits == 256 ? "llvm.x86.avx2.pmadd.wd"
                                                                : "llvm.x86.sse2.pmadd.wd",
                                            16, {}));
  case Target::Integers::Plain: break;
  }
  for (int64_t shift : {16, 0}) {
    auto half = [&](Value words) -> Value {
      return e.make<arith::ShRSIOp>(e.make<arith::ShLIOp>(words, e.constant(type, shift)),
                                    e.constant(type, 16));
    };
    Value a = half(left), b = half(right);
    sums = e.make<arith::AddIOp>(sums, e.make<arith::MulIOp>(a, b));
  }
  return sums;
}

} // namespace nicolo
