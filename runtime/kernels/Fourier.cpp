// The discrete Fourier transform of any length in O(n log n), by Stockham's
// algorithm for lengths with small factors, and Bluestein's convolution for the rest.
#include "Call.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace nicolo::rt {
namespace {

/// std::complex multiplies through a function of libgcc, which models do not link.
template <typename T> struct ComplexOf {
  using Complex = ComplexOf;
  T real, imaginary;

  Complex operator+(Complex other) const {
    return {real + other.real, imaginary + other.imaginary};
  }
  Complex operator-(Complex other) const {
    return {real - other.real, imaginary - other.imaginary};
  }
  Complex operator*(T factor) const { return {real * factor, imaginary * factor}; }
  Complex operator*(Complex other) const {
    return {real * other.real - imaginary * other.imaginary,
            real * other.imaginary + imaginary * other.real};
  }
  Complex conjugate() const { return {real, -imaginary}; }
  Complex timesMinusI() const { return {imaginary, -real}; }
};

/// exp(-2 pi i step / steps)
template <typename T> ComplexOf<T> rootOfUnity(int64_t step, int64_t steps) {
  double angle = -2 * std::numbers::pi * double(step) / double(steps);
  return {static_cast<T>(std::cos(angle)), static_cast<T>(std::sin(angle))};
}

constexpr int64_t largestRadix = 13;

/// The factor of `length` that the next pass takes, or 0 if all are too large.
int64_t radixOf(int64_t length) {
  for (int64_t radix : {4, 2, 3, 5, 7, 11, 13})
    if (length % radix == 0)
      return radix;
  return 0;
}

bool hasSmallFactors(int64_t length) {
  while (int64_t radix = radixOf(length))
    length /= radix;
  return length == 1;
}

template <typename T> class Stockham {
public:
  using Complex = ComplexOf<T>;

  Stockham(const Call &call, int64_t size) : size(size), roots(call.push<Complex>(size).data()) {
    for (int64_t step = 0; step < size; ++step)
      roots[step] = 2 * step <= size ? rootOfUnity<T>(step, size) : roots[size - step].conjugate();
  }

  /// Transforms `data`. The two buffers may change places.
  void run(Complex *&data, Complex *&spare) const {
    for (int64_t stride = 1; stride < size; std::swap(data, spare)) {
      int64_t radix = radixOf(size / stride);
      switch (radix) {
      case 2: pass<2>(radix, stride, data, spare); break;
      case 3: pass<3>(radix, stride, data, spare); break;
      case 4: pass<4>(radix, stride, data, spare); break;
      case 5: pass<5>(radix, stride, data, spare); break;
      default: pass<0>(radix, stride, data, spare);
      }
      stride *= radix;
    }
  }

  const int64_t size;
  Complex *const roots;

private:
  /// `Fixed` is the radix, unless it is 0.
  template <int64_t Fixed>
  void pass(int64_t given, int64_t stride, const Complex *from, Complex *to) const {
    const int64_t radix = Fixed ? Fixed : given, part = size / radix;
    for (int64_t start = 0; start < part; start += stride)
      for (int64_t lane = 0; lane < stride; ++lane) {
        Complex in[largestRadix], out[largestRadix];
        for (int64_t n = 0; n < radix; ++n)
          in[n] = from[start + lane + n * part];
        butterfly(radix, part, in, out);
        to[start * radix + lane] = out[0];
        for (int64_t k = 1; k < radix; ++k)
          to[start * radix + k * stride + lane] = out[k] * roots[start * k];
      }
  }

  [[gnu::always_inline]] void butterfly(int64_t radix, int64_t part, const Complex *in,
                                        Complex *out) const {
    if (radix == 2) {
      out[0] = in[0] + in[1];
      out[1] = in[0] - in[1];
    } else if (radix == 4) {
      Complex even = in[0] + in[2], odd = in[1] + in[3];
      Complex straight = in[0] - in[2], turned = (in[1] - in[3]).timesMinusI();
      out[0] = even + odd;
      out[1] = straight + turned;
      out[2] = even - odd;
      out[3] = straight - turned;
    } else {
      // Terms n and radix - n share a cosine and a sine, and so do results k and radix - k.
      out[0] = in[0];
      for (int64_t k = 1; 2 * k < radix; ++k) {
        Complex cosines = in[0], sines{};
        for (int64_t n = 1; 2 * n < radix; ++n) {
          Complex root = roots[n * k % radix * part];
          cosines = cosines + (in[n] + in[radix - n]) * root.real;
          sines = sines + (in[n] - in[radix - n]) * root.imaginary;
        }
        out[0] = out[0] + in[k] + in[radix - k];
        out[k] = cosines - sines.timesMinusI();
        out[radix - k] = cosines + sines.timesMinusI();
      }
    }
  }
};

template <typename T> class Transform {
public:
  using Complex = ComplexOf<T>;

  Transform(const Call &call, int64_t length)
      : length(length),
        inner(call,
              hasSmallFactors(length) ? length : int64_t(std::bit_ceil<uint64_t>(2 * length))) {
    if (inner.size == length)
      return;
    chirp = call.push<Complex>(length).data();
    filter = call.push<Complex>(bufferSize()).data();
    std::fill_n(filter, inner.size, Complex{});
    for (int64_t n = 0, square = 0; n < length; square = (square + 2 * n++ + 1) % (2 * length)) {
      chirp[n] = rootOfUnity<T>(square, 2 * length);
      filter[n] = filter[(inner.size - n) % inner.size] =
          chirp[n].conjugate() * (1 / T(inner.size));
    }
    Complex *spare = filter + inner.size;
    inner.run(filter, spare);
  }

  int64_t bufferSize() const { return 2 * inner.size; }
  int64_t nanoseconds() const { return inner.size * std::bit_width<uint64_t>(inner.size); }
  /// The first memory that this pushed.
  void *memory() const { return inner.roots; }

  /// Transforms the signal at the start of `buffer`, and returns where in it the result lies.
  const Complex *run(Complex *buffer) const {
    Complex *spare = buffer + inner.size;
    if (!chirp) {
      inner.run(buffer, spare);
      return buffer;
    }
    for (int64_t n = 0; n < inner.size; ++n)
      buffer[n] = n < length ? buffer[n] * chirp[n] : Complex{};
    inner.run(buffer, spare);
    for (int64_t n = 0; n < inner.size; ++n)
      buffer[n] = (buffer[n] * filter[n]).conjugate();
    inner.run(buffer, spare);
    for (int64_t n = 0; n < length; ++n)
      buffer[n] = buffer[n].conjugate() * chirp[n];
    return buffer;
  }

private:
  int64_t length;
  Stockham<T> inner;
  Complex *chirp = nullptr, *filter = nullptr;
};

/// The signals are of type T, and the arithmetic of type Work.
template <typename T, typename Work>
void transformRows(const Call &call, const Value &x, const Value &y) {
  int64_t rows = x.shape[0] * x.shape[1], length = x.shape[2], parts = x.shape[3];
  int64_t bins = y.shape[2];
  using Complex = ComplexOf<Work>;
  Transform<Work> transform(call, length);
  call.parallel(rows, rows * transform.nanoseconds(),
                transform.bufferSize() * int64_t(sizeof(Complex)), [&](int64_t row, void *scratch) {
                  const T *from = static_cast<const T *>(x.data) + row * length * parts;
                  T *to = static_cast<T *>(y.data) + row * bins * 2;
                  auto *buffer = static_cast<Complex *>(scratch);
                  for (int64_t n = 0; n < length; ++n)
                    buffer[n] = {from[n * parts], parts == 2 ? from[2 * n + 1] : 0};
                  for (Complex bin : std::span(transform.run(buffer), bins)) {
                    *to++ = static_cast<T>(bin.real);
                    *to++ = static_cast<T>(bin.imaginary);
                  }
                });
  nicolo_rt_pop(&call.context, transform.memory());
}

} // namespace

/// (float32 or float64 [a, b, n > 0, 1 or 2], bins <= n, whether to work in float64) -> [a, b,
/// bins, 2]
NICOLO_KERNEL(fourier) {
  const Value &x = *call.inputs[0];
  const int64_t shape[] = {x.shape[0], x.shape[1], call.integer(1), 2};
  call.outputs[0] = newTensor(call.context, x.element_type, shape);
  auto *run = x.element_type != NICOLO_FLOAT32 ? transformRows<double, double>
              : call.integer(2)                ? transformRows<float, double>
                                               : transformRows<float, float>;
  run(call, x, *call.outputs[0]);
}

} // namespace nicolo::rt
