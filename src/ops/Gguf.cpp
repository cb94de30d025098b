// The block formats in which GGUF files hold quantised weights.
#include "ops/Builder.h"

#include <cmath>

using namespace mlir;

namespace nicolo::ops {
namespace {

using enum ElementType;

#include "ops/Codebooks.inc"
constexpr int8_t nonLinear[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                1,    13,   25,  38,  53,  69,  89,  113};
constexpr int8_t doubledE2m1[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

/// Reads fields of all blocks at once. Every tensor here has a row for each block, and integers
/// are i32.
struct Blocks {
  Graph &graph;
  Tensor data;
  int64_t elements;

  Tensor rows(const Tensor &x) const {
    return reshape(x, {data.dim(0), product(x.shape().drop_front())});
  }
  Tensor steps(int64_t count, int64_t step) const { return cast(graph.iota(count), I32) * step; }

  Tensor bytes(int64_t at, int64_t count, int64_t stride = 1) const {
    return cast(slice(data, 1, at, count, stride), I32);
  }
  Tensor signedBytes(int64_t at, int64_t count) const { return (bytes(at, count) ^ 128) - 128; }
  /// Little-endian integers of `size` bytes.
  Tensor numbers(int64_t at, int64_t count, int64_t size, int64_t stride) const {
    Tensor low = bytes(at, count, stride);
    return size == 1 ? low : low | numbers(at + 1, count, size - 1, stride) << 8;
  }
  static Tensor asHalf(const Tensor &bits) { return widen(bitcast(cast(bits, U16), F16)); }
  Tensor half(int64_t at) const { return asHalf(numbers(at, 1, 2, 1)); }

  /// The lowest `count` fields of each number. A run of `run` numbers gives all its first fields,
  /// then all its second ones.
  Tensor fields(const Tensor &x, int64_t count, int64_t width, int64_t run = 1) const {
    Tensor runs = reshape(x, {x.dim(0), floorDiv(x.dim(1), run), 1, run});
    return rows(runs >> unsqueeze(steps(count, width), 1) & ((1 << width) - 1));
  }
  Tensor planes(int64_t at, int64_t count, int64_t width, int64_t run = 1) const {
    return fields(bytes(at, count), 8 / width, width, run);
  }

  /// As floats, with each column repeated for the elements that share it.
  Tensor each(const Tensor &x) const {
    Tensor columns = unsqueeze(cast(x, F32), 2);
    return rows(expand(columns, {x.dim(0), x.dim(1), floorDiv(elements, x.dim(1))}));
  }
  /// The product of the f16 at `at` and the factors, from left to right.
  template <typename... Factors> Tensor scaled(int64_t at, const Factors &...factors) const {
    return (half(at) * ... * each(factors));
  }

  Tensor lookUp(ArrayRef<int8_t> table, int64_t width, const Tensor &codes) const {
    return rows(take(graph.constant(I8, {std::ssize(table) / width, width}, table), codes, 0));
  }
  Tensor decode(const Tensor &codes, float (*valueOf)(int)) const {
    auto table = llvm::map_to_vector(llvm::seq(256), valueOf);
    return each(take(graph.vector(ArrayRef(table)), codes, 0));
  }

  /// 1 or -1 for each bit.
  Tensor signs(const Tensor &masks) const { return 1 - 2 * fields(masks, 8, 1); }
  /// The same where an eighth bit is implied, so that an even number are set.
  Tensor evenSigns(const Tensor &masks) const {
    return signs(masks | (squeeze(sum(unsqueeze(masks, 2) >> steps(7, 1), 2), 2) & 1) << 7);
  }

  /// Q4_K's and Q5_K's eight scales and eight minima have six bits each.
  Tensor withMinima(const Tensor &codes) const {
    auto sixBits = [&](int64_t which) {
      Tensor first = bytes(4 + 4 * which, 4);
      return concat({first & 63, (bytes(12, 4) >> (4 * which) & 15) | (first >> 6) << 4}, 1);
    };
    return scaled(0, sixBits(0), codes) - scaled(2, sixBits(1));
  }
  /// A byte is a fraction of 256, whose leading digits in base 3 are the codes.
  Tensor ternary(int64_t at, int64_t count, int64_t digits) const {
    Tensor powers = cast(graph.vector(ArrayRef<int64_t>{1, 3, 9, 27, 81}.take_front(digits)), I32);
    return rows((unsqueeze(bytes(at, count), 1) * unsqueeze(powers, 1) & 255) * 3 >> 8) - 1;
  }
  /// IQ2_XXS and IQ3_XXS keep four masks of signs and a scale in each of `words`.
  Tensor withSignWords(const Tensor &words, float unit, const Tensor &values) const {
    return scaled(0, 1 + 2 * (words >> 28 & 15), values, evenSigns(fields(words, 4, 7))) * unit;
  }
  /// IQ1_S and IQ1_M move a codebook's row up or down by an eighth.
  Tensor nudged(const Tensor &codes, const Tensor &isDown) const {
    return each(lookUp(iq1s_grid, 8, codes)) + (0.125 - 0.25 * each(isDown));
  }
};

/// Half of an unsigned E4M3, in which NaN counts as 0.
float halvedE4m3(int code) {
  int exponent = code >> 3 & 15, mantissa = code & 7;
  return code == 127 ? 0
         : exponent  ? std::ldexp(float(8 + mantissa), exponent - 11)
                     : std::ldexp(float(mantissa), -10);
}

struct Format {
  StringLiteral name;
  int64_t elements, bytes;
  Tensor (*decode)(const Blocks &);
};

constexpr Format formats[] = {
    {"q1_0", 128, 18, [](const Blocks &b) { return b.scaled(0, -b.signs(b.bytes(2, 16))); }},
    {"q2_0", 64, 18, [](const Blocks &b) { return b.scaled(0, b.planes(2, 16, 2) - 1); }},
    {"q4_0", 32, 18, [](const Blocks &b) { return b.scaled(0, b.planes(2, 16, 4, 16) - 8); }},
    {"q4_1", 32, 20,
     [](const Blocks &b) { return b.scaled(0, b.planes(4, 16, 4, 16)) + b.half(2); }},
    {"q5_0", 32, 22,
     [](const Blocks &b) {
       return b.scaled(0, b.planes(6, 16, 4, 16) + 16 * b.planes(2, 4, 1) - 16);
     }},
    {"q5_1", 32, 24,
     [](const Blocks &b) {
       return b.scaled(0, b.planes(8, 16, 4, 16) + 16 * b.planes(4, 4, 1)) + b.half(2);
     }},
    {"q8_0", 32, 34, [](const Blocks &b) { return b.scaled(0, b.signedBytes(2, 32)); }},
    {"q8_1", 32, 36, [](const Blocks &b) { return b.scaled(0, b.signedBytes(4, 32)); }},
    {"q2_k", 256, 84,
     [](const Blocks &b) {
       Tensor both = b.bytes(0, 16);
       return b.scaled(80, both & 15, b.planes(16, 64, 2, 32)) - b.scaled(82, both >> 4);
     }},
    {"q3_k", 256, 110,
     [](const Blocks &b) {
       return b.scaled(108, b.planes(96, 8, 4, 8) + 16 * b.planes(104, 4, 2, 4) - 32,
                       b.planes(32, 64, 2, 32) + 4 * b.planes(0, 32, 1, 32) - 4);
     }},
    {"q4_k", 256, 144, [](const Blocks &b) { return b.withMinima(b.planes(16, 128, 4, 32)); }},
    {"q5_k", 256, 176,
     [](const Blocks &b) {
       return b.withMinima(b.planes(48, 128, 4, 32) + 16 * b.planes(16, 32, 1, 32));
     }},
    {"q6_k", 256, 210,
     [](const Blocks &b) {
       return b.scaled(208, b.signedBytes(192, 16),
                       b.planes(0, 128, 4, 64) + 16 * b.planes(128, 64, 2, 32) - 32);
     }},
    {"q8_k", 256, 292,
     [](const Blocks &b) {
       return bitcast(b.numbers(0, 1, 4, 1), F32) * b.each(b.signedBytes(4, 256));
     }},
    {"iq1_s", 256, 50,
     [](const Blocks &b) {
       Tensor words = b.numbers(34, 8, 2, 2), codes = b.bytes(2, 32) + 256 * b.fields(words, 4, 3);
       return b.scaled(0, 1 + 2 * (words >> 12 & 7), b.nudged(codes, words >> 15));
     }},
    {"iq1_m", 256, 56,
     [](const Blocks &b) {
       Tensor words = b.numbers(48, 4, 2, 2), high = b.planes(32, 16, 4);
       return Blocks::asHalf(sum((words >> 12) << b.steps(4, 4), 1)) *
              b.each(1 + 2 * b.fields(words, 4, 3)) *
              b.nudged(b.bytes(0, 32) + 256 * (high & 7), high >> 3);
     }},
    {"iq2_xxs", 256, 66,
     [](const Blocks &b) {
       Tensor codes = b.fields(b.numbers(2, 8, 4, 8), 4, 8);
       return b.withSignWords(b.numbers(6, 8, 4, 8), 0.125, b.lookUp(iq2xxs_grid, 8, codes));
     }},
    {"iq2_xs", 256, 74,
     [](const Blocks &b) {
       Tensor words = b.numbers(2, 32, 2, 2);
       return 0.125 * b.scaled(0, 1 + 2 * b.planes(66, 8, 4), b.lookUp(iq2xs_grid, 8, words & 511),
                               b.evenSigns(words >> 9));
     }},
    {"iq2_s", 256, 82,
     [](const Blocks &b) {
       Tensor codes = b.bytes(2, 32) + 256 * b.planes(66, 8, 2);
       return 0.125 * b.scaled(0, 1 + 2 * b.planes(74, 8, 4), b.lookUp(iq2s_grid, 8, codes),
                               b.signs(b.bytes(34, 32)));
     }},
    {"iq3_xxs", 256, 98,
     [](const Blocks &b) {
       return b.withSignWords(b.numbers(66, 8, 4, 4), 0.25,
                              b.lookUp(iq3xxs_grid, 4, b.bytes(2, 64)));
     }},
    {"iq3_s", 256, 110,
     [](const Blocks &b) {
       Tensor codes = b.bytes(2, 64) + 256 * b.planes(66, 8, 1);
       return b.scaled(0, 1 + 2 * b.planes(106, 4, 4), b.lookUp(iq3s_grid, 4, codes),
                       b.signs(b.bytes(74, 32)));
     }},
    {"iq4_nl", 32, 18,
     [](const Blocks &b) { return b.scaled(0, b.lookUp(nonLinear, 1, b.planes(2, 16, 4, 16))); }},
    {"iq4_xs", 256, 136,
     [](const Blocks &b) {
       return b.scaled(0, b.planes(4, 4, 4) + 16 * b.planes(2, 2, 2) - 32,
                       b.lookUp(nonLinear, 1, b.planes(8, 128, 4, 16)));
     }},
    {"tq1_0", 256, 54,
     [](const Blocks &b) {
       return b.scaled(52,
                       concat({b.ternary(0, 32, 5), b.ternary(32, 16, 5), b.ternary(48, 4, 4)}, 1));
     }},
    {"tq2_0", 256, 66, [](const Blocks &b) { return b.scaled(64, b.planes(0, 64, 2, 32) - 1); }},
    {"mxfp4", 32, 17,
     [](const Blocks &b) {
       return b.decode(b.bytes(0, 1), [](int code) { return std::ldexp(1.0F, code - 128); }) *
              b.each(b.lookUp(doubledE2m1, 1, b.planes(1, 16, 4, 16)));
     }},
    {"nvfp4", 64, 36,
     [](const Blocks &b) {
       return b.decode(b.bytes(0, 4), halvedE4m3) *
              b.each(b.lookUp(doubledE2m1, 1, b.planes(4, 32, 4, 8)));
     }},
};

} // namespace

Results dequantizePacked(Builder &b, onnx::DequantizePackedOp op) {
  const Format *format = std::ranges::find(
      formats, op.getFormat(), [](const Format &each) { return ("gguf:" + each.name).str(); });
  requireSupported(format != std::end(formats), "there is no format '", op.getFormat(), "'");
  ElementType type = elementTypeFromOnnx(op.getOutputDtype());
  requireSupported(llvm::is_contained({F16, BF16, F32, F64}, type), "output_dtype cannot be ",
                   type);
  Dims shape = b.extents(b.vector(op.getShape()));
  b.require(!shape.empty() && mod(shape.back(), format->elements) == 0, "the shape ", shape,
            " must end in a multiple of ", format->elements);
  Dim count = floorDiv(product(shape), format->elements);
  Tensor x = b[op.getX()];
  b.requireShape(x, count * format->bytes, "the bytes");
  Blocks blocks{b, reshape(x, {count, format->bytes}), format->elements};
  return cast(reshape(format->decode(blocks), shape), type);
}

} // namespace nicolo::ops
