// The weights of linear and cubic filters.
#include "ops/Interpolation.h"

namespace nicolo {

static Tensor cubicWeight(const Tensor &d, double a) {
  return where(d <= 1, (d * (a + 2) - (a + 3)) * d * d + 1,
               where(d >= 2, 0, (((d - 5) * d + 8) * d - 4) * a));
}

Taps tapsAround(const Tensor &at, std::optional<float> cubic, const Tensor &sharpness) {
  Graph &graph = at.graph();
  Dim reach = cubic ? 2 : 1;
  if (sharpness)
    reach = graph.extent(graph.dim(ceil(reach / sharpness)));
  Tensor steps = graph.iota(2 * reach, 0, at.rank() + 1) + (1 - reach), below = floor(at);
  Tensor distance = abs(cast(steps, at.type()) - (at - below));
  if (sharpness)
    distance = distance * sharpness;
  return {cast(below, ElementType::I64) + steps,
          cubic ? cubicWeight(distance, *cubic) : max(1 - distance, 0)};
}

} // namespace nicolo
