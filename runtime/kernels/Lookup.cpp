// Kernels that look keys and n-grams up in constant dictionaries.
#include "Text.h"

namespace nicolo::rt {

/// (strings or int64, dictionary...) -> the position of each among the keys, or -1
NICOLO_KERNEL(look_up) {
  Dictionary dictionary = dictionaryAt(call, 1);
  call.outputs[0] = newTensor(call.context, NICOLO_INT64, call.inputs[0]->dims());
  std::span positions = call.outputs[0]->elements<int64_t>();
  auto run = [&](auto keys, auto text) {
    constexpr int64_t block = 512;
    int64_t count = std::ssize(keys);
    call.parallel((count + block - 1) / block, 4 * count, 0, [&](int64_t task, void *) {
      Dictionary own = dictionary;
      for (int64_t at = task * block; at < std::min(count, (task + 1) * block); ++at)
        positions[at] = own.find(text(keys[at]));
    });
  };
  if (call.inputs[0]->element_type == NICOLO_STRING)
    run(call.inputs[0]->elements<String>(), [](String key) { return textOf(key); });
  else
    run(call.inputs[0]->elements<int64_t>(), [](const int64_t &key) { return bytesOf(key); });
}

/// (tokens[rows, length], dictionary of NgramKeys..., each key's column or -1, each token's own
/// key or -1, columns, most skips) -> float32[rows, columns]
NICOLO_KERNEL(count_ngrams) {
  Dictionary ngrams = dictionaryAt(call, 1);
  std::span columnOf = call.inputs[4]->elements<int64_t>(),
            keyOf = call.inputs[5]->elements<int64_t>();
  int64_t length = call.inputs[0]->shape[1], skips = std::min(call.integer(7), length);
  const int64_t shape[] = {call.inputs[0]->shape[0], call.integer(6)};
  call.outputs[0] = newTensor(call.context, NICOLO_FLOAT32, shape);
  int64_t nanoseconds = 8 * call.inputs[0]->elementCount() + call.outputs[0]->elementCount() / 16;
  call.parallel(shape[0], nanoseconds, 0, [&](int64_t row, void *) {
    const int64_t *tokens = call.inputs[0]->elements<int64_t>().data() + row * length;
    float *counts = call.outputs[0]->elements<float>().data() + row * shape[1];
    std::fill_n(counts, shape[1], 0);
    auto count = [&](int64_t ngram) {
      if (ngram >= 0 && columnOf[ngram] >= 0)
        ++counts[columnOf[ngram]];
    };
    for (int64_t start = 0; start < length; ++start) {
      int64_t single = tokens[start] < 0 ? -1 : keyOf[tokens[start]];
      count(single);
      for (int64_t step = 1; single >= 0 && step <= skips + 1; ++step)
        for (int64_t at = start + step, ngram = single; at < length && ngram >= 0; at += step)
          count(ngram = ngrams.find(bytesOf(NgramKey{int32_t(ngram), int32_t(tokens[at])})));
    }
  });
}

} // namespace nicolo::rt
