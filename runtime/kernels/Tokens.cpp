// Kernels that match strings against patterns, and cut them into tokens.
#include "Text.h"

namespace nicolo::rt {
namespace {

using Text = std::string_view;

class Matcher {
public:
  Matcher(const Call &call, size_t input)
      : call(call), header(*static_cast<const AutomatonHeader *>(call.inputs[input]->data)),
        firstPoints(reinterpret_cast<const int32_t *>(&header + 1)),
        rangeClasses(firstPoints + header.ranges), starts(rangeClasses + header.ranges),
        moves(starts + header.classes) {}

  /// The end of the longest match that starts at `at`, or null.
  const char *longest(Text text, const char *at) const {
    // Assertions treat every code point beyond ASCII as they do DEL.
    int32_t before = at == text.begin() ? 0 : header.asciiClasses[std::min<uint8_t>(at[-1], 127)];
    const char *end = nullptr;
    for (int32_t state = starts[before]; state != 0;) {
      const char *here = at;
      int32_t move = moves[state + (at == text.end() ? 0 : nextClass(at, text.end()))];
      end = move & 1 ? here : end;
      state = move >> 1;
    }
    return end;
  }

  /// Visits the longest match at each start from the left. `take` says whether to go on after the
  /// match, and not just after its first character.
  template <typename Take> void scan(Text text, Take take) const {
    for (const char *at = text.begin(); at != text.end();) {
      if (const char *end = longest(text, at); end && take(Text(at, end)) && end != at)
        at = end;
      else
        nextCodePoint(call, at, text.end());
    }
  }

private:
  int32_t nextClass(const char *&at, const char *end) const {
    int32_t point = nextCodePoint(call, at, end);
    if (point < 128)
      return header.asciiClasses[point];
    return rangeClasses[std::upper_bound(firstPoints, rangeClasses, point) - firstPoints - 1];
  }

  const Call &call;
  const AutomatonHeader &header;
  const int32_t *firstPoints, *rangeClasses, *starts, *moves;
};

int64_t characterCount(Text text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

/// Makes two outputs: the tokens that `cut` gives for each string of the first input, in rows that
/// are filled up with empty strings, and their counts.
template <typename Cut> void tokenize(const Call &call, Cut cut) {
  std::span strings = call.inputs[0]->elements<String>();
  call.outputs[1] = newTensor(call.context, NICOLO_INT64, call.inputs[0]->dims());
  int64_t shape[] = {std::ssize(strings), 0};
  for (size_t row = 0; int64_t &count : call.outputs[1]->elements<int64_t>()) {
    count = 0;
    cut(textOf(strings[row++]), [&](Text) { ++count; });
    shape[1] = std::max(shape[1], count);
  }
  call.outputs[0] = newTensor(call.context, NICOLO_STRING, shape);
  std::span tokens = call.outputs[0]->elements<String>();
  std::ranges::fill(tokens, nullptr);
  StringPool pool(call);
  for (int64_t row = 0; row < shape[0]; ++row) {
    String *next = tokens.data() + row * shape[1];
    cut(textOf(strings[row]), [&](Text token) { *next++ = pool.refer(token); });
  }
}

/// Cuts at the pattern in `input`, and the pieces at those in the later inputs.
template <typename Emit>
void separate(const Call &call, size_t input, Text text, int64_t shortest, const Emit &emit) {
  if (characterCount(text) < shortest)
    return;
  if (input == call.inputs.size())
    return emit(text);
  const char *start = text.begin();
  Matcher(call, input).scan(text, [&](Text separator) {
    separate(call, input + 1, {start, separator.begin()}, shortest, emit);
    start = separator.end();
    return true;
  });
  separate(call, input + 1, {start, text.end()}, shortest, emit);
}

bool isSpace(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

} // namespace

/// (strings, automaton) -> bool
NICOLO_KERNEL(regex_full_match) {
  Matcher matcher(call, 1);
  mapElements<String>(call, NICOLO_BOOL, [&](String string) {
    Text text = textOf(string);
    return matcher.longest(text, text.begin()) == text.end();
  });
}

/// (strings, fewest characters, automaton) -> tokens, counts
NICOLO_KERNEL(split_into_matches) {
  int64_t shortest = call.integer(1);
  Matcher matcher(call, 2);
  tokenize(call, [&](Text text, auto emit) {
    matcher.scan(text, [&](Text token) {
      bool isLongEnough = characterCount(token) >= shortest;
      if (isLongEnough)
        emit(token);
      return isLongEnough;
    });
  });
}

/// (strings, fewest characters, automata...) -> tokens, counts
NICOLO_KERNEL(split_at_matches) {
  tokenize(call, [&](Text text, auto emit) { separate(call, 2, text, call.integer(1), emit); });
}

/// (strings, most splits, the delimiter's bytes) -> tokens, counts
NICOLO_KERNEL(split_at_delimiter) {
  std::span bytes = call.inputs[2]->elements<char>();
  Text delimiter(bytes.data(), bytes.size());
  tokenize(call, [&](Text text, auto emit) {
    size_t at = 0;
    for (int64_t left = call.integer(1); left != 0 && (at = text.find(delimiter)) != Text::npos;
         --left) {
      emit({text.begin(), at});
      text.remove_prefix(at + delimiter.size());
    }
    emit(text);
  });
}

/// (strings, most splits) -> tokens, counts
NICOLO_KERNEL(split_at_spaces) {
  tokenize(call, [&](Text text, auto emit) {
    while (!text.empty() && isSpace(text.back()))
      text.remove_suffix(1);
    const char *end = text.begin();
    for (int64_t left = call.integer(1); end != text.end(); --left) {
      const char *start = std::find_if_not(end, text.end(), isSpace);
      end = left == 0 ? text.end() : std::find_if(start, text.end(), isSpace);
      emit({start, end});
    }
  });
}

} // namespace nicolo::rt
