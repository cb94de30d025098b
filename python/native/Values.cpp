// Converts between Python's objects and the values of the C interface.
#include "Values.h"

#include <span>

namespace nicolo::python {

nb::str decode(std::string_view text) {
  PyObject *result = PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogateescape");
  return nb::borrow<nb::str>(checked(result));
}

static nicolo_value describeTensor(PyArrayObject *array, int32_t elementType) {
  return {NICOLO_TENSOR, elementType, PyArray_NDIM(array), PyArray_DIMS(array),
          PyArray_DATA(array)};
}

static bool isReadable(nb::handle value, nb::handle dtype) {
  return dtype && value && PyArray_Check(value.ptr()) &&
         PyArray_DESCR(asArray(value))->typeobj == asDtype(dtype)->typeobj &&
         PyArray_ISCARRAY_RO(asArray(value));
}

bool Inputs::addDirectly(nb::handle value, nb::handle dtype, int32_t elementType) {
  if (!isReadable(value, dtype))
    return false;
  addArray(nb::borrow(value), elementType);
  return true;
}

bool Inputs::addSequence(nb::handle value, nb::handle dtype, int32_t elementType) {
  if (!dtype || !value || !PyList_CheckExact(value.ptr()))
    return false;
  // Another thread may change the list during the run.
  nb::tuple arrays(value);
  auto *count = new (allocate<int64_t>(1)) int64_t(arrays.size());
  auto **items = allocate<nicolo_value *>(*count), **next = items;
  for (nb::handle array : arrays) {
    if (!isReadable(array, dtype))
      return false;
    *next++ =
        new (allocate<nicolo_value>(1)) nicolo_value(describeTensor(asArray(array), elementType));
  }
  list.push_back({NICOLO_SEQUENCE, 0, 1, count, items});
  alive.push_back(std::move(arrays));
  return true;
}

bool Inputs::addText(nb::handle value) {
  if (!value || !(PyList_CheckExact(value.ptr()) ||
                  (PyArray_Check(value.ptr()) && (PyArray_TYPE(asArray(value)) == NPY_OBJECT ||
                                                  PyArray_TYPE(asArray(value)) == NPY_UNICODE))))
    return false;
  auto refuse = [] {
    PyErr_Clear();
    return false;
  };
  // The copy keeps each string alive, whatever another thread does during the run.
  nb::object copy = nb::steal(PyArray_FromAny(value.ptr(), PyArray_DescrFromType(NPY_OBJECT), 0, 0,
                                              NPY_ARRAY_CARRAY | NPY_ARRAY_ENSURECOPY, nullptr));
  if (!copy)
    return refuse();
  nicolo_value tensor = describeTensor(asArray(copy), NICOLO_STRING);
  std::span objects(static_cast<PyObject **>(tensor.data), PyArray_SIZE(asArray(copy)));
  auto *next = allocate<nicolo_string>(objects.size());
  tensor.data = next;
  for (PyObject *object : objects) {
    Py_ssize_t size = 0;
    const char *text =
        object && PyUnicode_CheckExact(object) ? PyUnicode_AsUTF8AndSize(object, &size) : nullptr;
    if (!text)
      return refuse();
    *next++ = {text, size_t(size)};
  }
  list.push_back(tensor);
  alive.push_back(std::move(copy));
  return true;
}

void Inputs::addArray(nb::object array, int32_t elementType) {
  list.push_back(describeTensor(asArray(array), elementType));
  alive.push_back(std::move(array));
}

void Inputs::addCanonical(nb::object canonical) {
  list.push_back(describe(canonical));
  alive.push_back(std::move(canonical));
}

void Inputs::clear() {
  list.clear();
  alive.clear();
  storage.release();
}

nicolo_value Inputs::describe(nb::handle canonical) {
  auto kind = nb::cast<int32_t>(canonical[0]);
  auto elementType = nb::cast<int32_t>(canonical[1]);
  nb::object content = canonical[2];
  if (kind == NICOLO_TENSOR) {
    nicolo_value tensor = describeTensor(asArray(content), elementType);
    if (elementType == NICOLO_STRING)
      tensor.data = describeStrings(asArray(content));
    return tensor;
  }
  auto *count = new (allocate<int64_t>(1)) int64_t(nb::len(content));
  auto **items = allocate<nicolo_value *>(*count);
  for (int64_t i = 0; i < *count; ++i)
    items[i] = new (allocate<nicolo_value>(1)) nicolo_value(describe(content[i]));
  return {kind, 0, 1, count, items};
}

nicolo_string *Inputs::describeStrings(PyArrayObject *array) {
  std::span objects(static_cast<PyObject **>(PyArray_DATA(array)), PyArray_SIZE(array));
  auto *strings = allocate<nicolo_string>(objects.size());
  for (size_t i = 0; i < objects.size(); ++i) {
    auto bytes = nb::cast<nb::bytes>(nb::handle(objects[i]));
    strings[i] = {bytes.c_str(), bytes.size()};
  }
  return strings;
}

nb::object OutputConverter::convert(const nicolo_value &value, nb::handle owner) {
  if (value.kind == NICOLO_TENSOR)
    return convertTensor(value, owner);
  std::span parts(static_cast<nicolo_value **>(value.data), value.shape[0]);
  if (value.kind == NICOLO_OPTIONAL)
    return parts.empty() ? nb::none() : convert(*parts[0], owner);
  if (value.kind == NICOLO_MAP) {
    nb::dict map;
    for (int64_t i = 0; i < parts[0]->shape[0]; ++i)
      map[convertEntry(*parts[0], i, owner)] = convertEntry(*parts[1], i, owner);
    return map;
  }
  nb::list items;
  for (const nicolo_value *item : parts)
    items.append(convert(*item, owner));
  return items;
}

nb::object OutputConverter::convertEntry(const nicolo_value &column, int64_t row,
                                         nb::handle owner) {
  if (column.kind != NICOLO_TENSOR)
    return convert(*static_cast<nicolo_value **>(column.data)[row], owner);
  if (column.element_type == NICOLO_STRING) {
    auto [data, size] = static_cast<nicolo_string *>(column.data)[row];
    return decode({data, size});
  }
  if (column.rank == 1 && column.element_type == NICOLO_INT64)
    return nb::int_(static_cast<int64_t *>(column.data)[row]);
  if (column.rank == 1 && column.element_type == NICOLO_FLOAT32)
    return nb::float_(static_cast<float *>(column.data)[row]);
  return convertTensor(column, owner)[nb::int_(row)].attr("tolist")();
}

nb::object OutputConverter::convertTensor(const nicolo_value &tensor, nb::handle owner) {
  nb::object &dtype = dtypes.at(tensor.element_type);
  if (!dtype)
    dtype = callFunction("nicolo.types", "dtype_of", tensor.element_type);
  bool isText = tensor.element_type == NICOLO_STRING;
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, asDtype(dtype.inc_ref()), static_cast<int>(tensor.rank), tensor.shape, nullptr,
      isText ? nullptr : tensor.data, isText ? 0 : NPY_ARRAY_CARRAY, nullptr));
  if (isText) {
    auto **objects = static_cast<PyObject **>(PyArray_DATA(asArray(array)));
    for (auto [data, size] :
         std::span(static_cast<nicolo_string *>(tensor.data), PyArray_SIZE(asArray(array))))
      *objects++ = decode({data, size}).release().ptr();
  } else if (PyArray_SetBaseObject(asArray(array), owner.inc_ref().ptr()) < 0) {
    throw nb::python_error();
  }
  return array;
}

} // namespace nicolo::python
