// Finds and runs the library of an eager operator, executing no Python code once it is compiled.
#pragma once

#include "Library.h"

#include <list>
#include <string>
#include <unordered_map>

namespace nicolo::python {

/// The base of nicolo.eager.Operator, whose methods it calls for whatever it has not seen.
class Dispatcher {
public:
  /// `constants` has a bit for each input whose value is compiled in. An operator that `mayGrow`
  /// can make much work of small inputs. One that is not `direct` always goes through Python.
  Dispatcher(uint64_t constants, bool mayGrow, bool direct)
      : constants(constants), mayGrow(mayGrow), direct(direct) {}

  nb::object call(nb::handle self, const nb::tuple &inputs, const nb::tuple &attributes,
                  nb::handle out, nb::handle outputCount);

private:
  /// A key has several if their libraries fix some dimensions.
  struct Variant {
    nb::object library;
    Library *loaded;
    bool returnsTuple;
  };

  nb::object compute(nb::handle self, const nb::tuple &inputs, const nb::tuple &attributes,
                     nb::handle out, nb::handle outputCount);

  uint64_t constants;
  bool mayGrow, direct;
  std::string key; // kept for its memory
  // Other threads add to these whenever the GIL is released, so their items must not move.
  std::unordered_map<std::string, std::list<Variant>> variants;
  decltype(variants)::value_type *latest = nullptr;
};

} // namespace nicolo::python
