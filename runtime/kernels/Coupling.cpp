// The kernel that turns probabilities of pairs of classes into those of the classes.
#include "Call.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace nicolo::rt {
namespace {

/// The second method of Wu, Lin and Weng: minimises p'Qp where p sums to 1. It stops where LIBSVM
/// does, since the trained model's answers are those of that step.
void minimize(std::span<const double> q, std::span<double> p, std::span<double> qp) {
  size_t count = p.size();
  std::ranges::fill(p, 1.0 / double(count));
  for (size_t round = 0; round < std::max<size_t>(count, 100); ++round) {
    for (size_t i = 0; i < count; ++i)
      qp[i] = std::inner_product(p.begin(), p.end(), &q[i * count], 0.0);
    double pqp = std::inner_product(p.begin(), p.end(), qp.begin(), 0.0);
    if (std::ranges::all_of(qp,
                            [&](double x) { return std::abs(x - pqp) < 0.005 / double(count); }))
      return;
    for (size_t i = 0; i < count; ++i) {
      double diagonal = q[i * count + i], step = (pqp - qp[i]) / diagonal, total = 1 + step;
      p[i] += step;
      pqp = (pqp + step * (step * diagonal + 2 * qp[i])) / (total * total);
      for (size_t j = 0; j < count; ++j) {
        qp[j] = (qp[j] + step * q[i * count + j]) / total;
        p[j] /= total;
      }
    }
  }
}

} // namespace

/// (float32[rows, pairs] that class i beats class j, for i < j; classes) -> float64[rows, classes]
NICOLO_KERNEL(couple_pairs) {
  int64_t classes = call.integer(1);
  const int64_t shape[] = {call.inputs[0]->shape[0], classes};
  call.outputs[0] = newTensor(call.context, NICOLO_FLOAT64, shape);
  std::span q = call.push<double>(classes * classes), qp = call.push<double>(classes);
  const float *next = call.inputs[0]->elements<float>().data();
  for (int64_t row = 0; row < shape[0]; ++row) {
    std::ranges::fill(q, 0);
    for (int64_t i = 0; i < classes; ++i)
      for (int64_t j = i + 1; j < classes; ++j) {
        double wins = *next++, loses = 1 - wins;
        q[i * classes + i] += loses * loses;
        q[j * classes + j] += wins * wins;
        q[i * classes + j] = q[j * classes + i] = -wins * loses;
      }
    minimize(q, call.outputs[0]->elements<double>().subspan(row * classes, classes), qp);
  }
  nicolo_rt_pop(&call.context, q.data());
}

} // namespace nicolo::rt
