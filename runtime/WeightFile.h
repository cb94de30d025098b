// Finds, checks and maps the weights of a model that keeps them in a file of their own.
#pragma once

#include "Abi.h"

namespace nicolo::rt {

class WeightFile {
public:
  WeightFile() = default;
  WeightFile(const WeightFile &) = delete;
  WeightFile &operator=(const WeightFile &) = delete;
  ~WeightFile();

  /// The model's weights, wherever they are, or null with `error` set.
  const char *open(const Model &model, const nicolo_context_options &options, nicolo_error &error);

private:
  void *mapping = nullptr;
  size_t size = 0;
};

} // namespace nicolo::rt
