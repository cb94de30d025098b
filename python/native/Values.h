// Converts between Python's objects and the values of the C interface.
#pragma once

#include "NumPy.h"
#include "include/nicolo.h"

#include <array>
#include <memory_resource>
#include <string_view>
#include <vector>

namespace nicolo::python {

/// Text from a model need not be UTF-8, so stray bytes become surrogate escapes.
nb::str decode(std::string_view text);

/// The inputs of one run. They point into Python's objects, which stay alive until `clear`.
class Inputs {
public:
  /// Adds `value` if it is an array of `dtype` that a model can read as it lies.
  bool addDirectly(nb::handle value, nb::handle dtype, int32_t elementType);
  /// The same for a list of such arrays.
  bool addSequence(nb::handle value, nb::handle dtype, int32_t elementType);
  /// Adds `value` if it is an array or a list of nothing but `str` that UTF-8 can hold.
  bool addText(nb::handle value);
  /// Adds a contiguous, aligned array of that element type.
  void addArray(nb::object array, int32_t elementType);
  /// Adds a result of nicolo.values.canonical.
  void addCanonical(nb::object canonical);
  void clear();

  const std::vector<nicolo_value> &values() const { return list; }

private:
  nicolo_value describe(nb::handle canonical);
  nicolo_string *describeStrings(PyArrayObject *array);
  template <typename T> T *allocate(size_t count) {
    return std::pmr::polymorphic_allocator<T>(&storage).allocate(count);
  }

  std::vector<nicolo_value> list;
  std::vector<nb::object> alive;
  std::pmr::monotonic_buffer_resource storage;
};

/// Makes arrays, lists and dicts of a model's outputs.
class OutputConverter {
public:
  /// Numeric arrays share the value's memory, and keep `owner` alive.
  nb::object convert(const nicolo_value &value, nb::handle owner);

private:
  /// One key or value of a map.
  nb::object convertEntry(const nicolo_value &column, int64_t row, nb::handle owner);
  nb::object convertTensor(const nicolo_value &tensor, nb::handle owner);

  std::array<nb::object, 64> dtypes; // by element type, looked up on first use
};

} // namespace nicolo::python
