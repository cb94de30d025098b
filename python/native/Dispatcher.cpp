// Finds and runs the library of an eager operator, executing no Python code once it is compiled.
#include "Dispatcher.h"

#include <algorithm>

namespace nicolo::python {
namespace {

constexpr size_t maxOperands = 64;

std::span<PyObject *const> itemsOf(PyObject *listOrTuple) {
  return {PySequence_Fast_ITEMS(listOrTuple), size_t(PySequence_Fast_GET_SIZE(listOrTuple))};
}

bool isList(PyObject *value) { return PyList_CheckExact(value) || PyTuple_CheckExact(value); }

/// Builds the bytes that tell calls apart. Its methods return false for an unusual object.
struct KeyWriter {
  std::string &key;

  template <typename T> bool add(char tag, T value, std::string_view bytes = {}) {
    char field[1 + sizeof(T)] = {tag};
    std::memcpy(field + 1, static_cast<const void *>(&value), sizeof(T));
    for (char byte : field) // Unlike `append`, this is inlined.
      key.push_back(byte);
    if (!bytes.empty())
      key.append(bytes);
    return true;
  }

  /// The same in either byte order.
  bool addDtype(PyArray_Descr *dtype) {
    int number = dtype->type_num;
    return (PyTypeNum_ISNUMBER(number) || PyTypeNum_ISUSERDEF(number)) && add('d', int16_t(number));
  }

  bool addScalarType(PyObject *type) {
    nb::object dtype = checked(reinterpret_cast<PyObject *>(PyArray_DescrFromTypeObject(type)));
    return addDtype(asDtype(dtype));
  }

  /// All that decides an operand's element type and rank.
  bool addType(PyObject *value) {
    if (PyArray_Check(value))
      return addDtype(PyArray_DESCR(asArray(value))) &&
             add('a', char(PyArray_NDIM(asArray(value))));
    if (value == Py_None)
      return add('n', false);
    if (PyFloat_CheckExact(value) || PyLong_CheckExact(value) || PyBool_Check(value))
      return add('s', Py_TYPE(value));
    if (PyArray_IsScalar(value, Generic))
      return addScalarType(reinterpret_cast<PyObject *>(Py_TYPE(value)));
    if (!isList(value))
      return false;
    bool hasFloat = false;
    for (PyObject *item : itemsOf(value)) {
      hasFloat |= PyFloat_CheckExact(item);
      if (!PyFloat_CheckExact(item) && !PyLong_CheckExact(item))
        return false;
    }
    return add('l', itemsOf(value).empty() ? 'e' : hasFloat ? 'f' : 'i');
  }

  bool addValue(PyObject *value) {
    if (value == Py_None)
      return add('n', false);
    if (isList(value))
      return add('L', itemsOf(value).size()) &&
             std::ranges::all_of(itemsOf(value), [&](PyObject *item) { return addScalar(item); });
    if (PyArray_Check(value)) {
      PyArrayObject *array = asArray(value);
      auto *dims = reinterpret_cast<const char *>(PyArray_DIMS(array));
      return PyArray_ISCARRAY_RO(array) && addType(value) &&
             add('S', false, {dims, PyArray_NDIM(array) * sizeof(npy_intp)}) &&
             add('A', false, {PyArray_BYTES(array), size_t(PyArray_NBYTES(array))});
    }
    if (PyArray_DescrCheck(value))
      return addDtype(asDtype(value));
    if (PyType_Check(value)) // A static type never dies, so its address names it.
      return !PyType_HasFeature(reinterpret_cast<PyTypeObject *>(value), Py_TPFLAGS_HEAPTYPE) &&
             add('T', value);
    return addScalar(value);
  }

  bool addScalar(PyObject *value) {
    if (PyFloat_CheckExact(value))
      return add('F', PyFloat_AS_DOUBLE(value));
    if (PyLong_CheckExact(value) || PyBool_Check(value)) {
      int overflows = 0;
      return add(PyBool_Check(value) ? 'B' : 'I',
                 PyLong_AsLongLongAndOverflow(value, &overflows)) &&
             !overflows;
    }
    if (!PyUnicode_CheckExact(value) || !PyUnicode_IS_ASCII(value))
      return false;
    auto size = size_t(PyUnicode_GET_LENGTH(value));
    return add('U', size, {static_cast<const char *>(PyUnicode_DATA(value)), size});
  }
};

/// Whether `out` is an array that takes `result` as it is.
bool takes(nb::handle out, nb::handle result) {
  return PyArray_Check(out.ptr()) && PyArray_Check(result.ptr()) &&
         PyArray_DESCR(asArray(out)) == PyArray_DESCR(asArray(result)) &&
         PyArray_ISWRITEABLE(asArray(out)) && PyArray_SAMESHAPE(asArray(out), asArray(result));
}

} // namespace

nb::object Dispatcher::call(nb::handle self, const nb::tuple &inputs, const nb::tuple &attributes,
                            nb::handle out, nb::handle outputCount) {
  if (out.is_none())
    return compute(self, inputs, attributes, out, outputCount);
  nb::object count = nb::borrow(outputCount);
  if (count.is_none() && isList(out.ptr()))
    count = nb::int_(nb::len(out));
  nb::object result = compute(self, inputs, attributes, out, count);
  if (result.is(out))
    return result;
  if (!takes(out, result))
    return callMethod(self, "_deliver", result, out);
  if (blockOnThreadExit([&] { return PyArray_CopyInto(asArray(out), asArray(result)); }) < 0)
    throw nb::python_error();
  return nb::borrow(out);
}

nb::object Dispatcher::compute(nb::handle self, const nb::tuple &inputs,
                               const nb::tuple &attributes, nb::handle out,
                               nb::handle outputCount) {
  key.clear();
  KeyWriter writer{key};
  std::array<PyObject *, maxOperands> operands;
  size_t count = 0;
  bool isUsual = direct && inputs.size() <= maxOperands && writer.addValue(outputCount.ptr());
  for (PyObject *attribute : itemsOf(attributes.ptr()))
    isUsual = isUsual && writer.addValue(attribute);
  for (size_t i = 0; isUsual && i < inputs.size(); ++i) {
    PyObject *input = itemsOf(inputs.ptr())[i];
    bool isConstant = constants >> i & 1;
    isUsual = isConstant ? writer.addValue(input) : writer.addType(input);
    if (!isConstant && input != Py_None)
      operands[count++] = input;
  }

  auto tryRun = [&](const Variant &variant) {
    return variant.loaded->tryRun(variant.library, {operands.data(), count}, variant.returnsTuple,
                                  mayGrow, out);
  };
  if (isUsual) {
    if (!latest || latest->first != key)
      latest = &*variants.try_emplace(key).first;
    std::list<Variant> &known = latest->second;
    for (const Variant &variant : known)
      if (nb::object result = tryRun(variant))
        return result;
    nb::object prepared = callMethod(self, "_prepare", inputs, attributes, outputCount);
    Variant variant{prepared[0], nb::cast<Library *>(prepared[0]), nb::cast<bool>(prepared[1])};
    if (nb::object result = tryRun(variant)) {
      known.push_back(variant);
      return result;
    }
  }
  return callMethod(self, "_call_slowly", inputs, attributes, outputCount);
}

} // namespace nicolo::python
