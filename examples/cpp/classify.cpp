// Reads samples of raw floats from stdin, and prints the class with the highest score for each.
// It suits a model with one input, whose dimensions after the batch are fixed, and scores first.
//
//   nicolo compile model.onnx -o libmodel.a
//   c++ -std=c++23 classify.cpp -I. libmodel.a -pthread -o classify
//   ./classify < samples.bin

#include "model.h"

#include <cstdio>

int main() try {
  const nicolo_type &type = *model_describe()->inputs[0].type;
  std::vector<int64_t> shape;
  size_t elements = 1;
  for (const nicolo_dim &dim : std::span(type.dims, type.rank))
    elements *= shape.emplace_back(dim.size < 0 ? 1 : dim.size);
  std::vector<float> sample(elements);

  nicolo::Context context(model_describe(), {.memoryLimit = size_t{1} << 30});
  nicolo::Output outputs[model_output_count];
  while (std::fread(sample.data(), sizeof(float), elements, stdin) == elements) {
    // After the first few samples, this allocates nothing.
    context.runInto({{sample, shape}}, outputs);
    std::span<const float> scores = outputs[0].as<float>();
    std::printf("%td\n", std::ranges::max_element(scores) - scores.begin());
  }
} catch (const nicolo::Failure &failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
