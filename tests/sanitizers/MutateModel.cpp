// Mutates a model field by field. Nearly all mutations of its bytes would end in the importer.
#include "onnx/onnx_pb.h"

#include <cstring>
#include <functional>
#include <limits>
#include <random>

extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

namespace nicolo {
namespace {

class ModelMutator {
public:
  explicit ModelMutator(unsigned seed) : random(seed) {}

  /// Applies one of the graph's possible mutations. False if it has none.
  bool mutateGraph(onnx::GraphProto &graph) {
    mutations.clear();
    listMutations(graph);
    if (mutations.empty())
      return false;
    mutations[pickIndex(mutations.size())]();
    return true;
  }

  size_t pickIndex(size_t count) { return random() % count; }

private:
  int64_t pickInteger(int64_t current) {
    constexpr int64_t extremes[] = {64, 1000, INT32_MAX, int64_t{1} << 32, INT64_MAX, INT64_MIN};
    switch (pickIndex(8)) {
    case 0: return extremes[pickIndex(std::size(extremes))];
    case 1: return 0;
    case 2: return static_cast<int64_t>(static_cast<uint64_t>(current) + pickIndex(3) - 1);
    default: return static_cast<int64_t>(pickIndex(12)) - 3;
    }
  }

  float pickReal() {
    using Limits = std::numeric_limits<float>;
    constexpr float reals[] = {
        0, -1, 0.3F, 7, 1e-30F, 1e30F, Limits::infinity(), Limits::quiet_NaN()};
    return reals[pickIndex(std::size(reals))];
  }

  void mutateList(google::protobuf::RepeatedField<int64_t> &list) {
    if (list.empty() || pickIndex(8) == 0) {
      list.Add(pickInteger(1));
    } else if (pickIndex(8) == 0) {
      list.RemoveLast();
    } else {
      int64_t &element = list[static_cast<int>(pickIndex(list.size()))];
      element = pickInteger(element);
    }
  }

  void mutateTensor(onnx::TensorProto &tensor) {
    std::string &bytes = *tensor.mutable_raw_data();
    auto overwriteElement = [&](auto value) {
      if (size_t count = bytes.size() / sizeof value)
        std::memcpy(&bytes[pickIndex(count) * sizeof value], &value, sizeof value);
    };
    if (tensor.data_type() == onnx::TensorProto::FLOAT)
      overwriteElement(pickReal());
    else
      overwriteElement(pickInteger(1));
    if (bytes.empty())
      tensor.clear_raw_data();
    if (tensor.int64_data_size() > 0)
      tensor.set_int64_data(static_cast<int>(pickIndex(tensor.int64_data_size())), pickInteger(1));
  }

  void mutateInput(onnx::TypeProto::Tensor &type) {
    auto &dims = *type.mutable_shape()->mutable_dim();
    size_t choice = pickIndex(10);
    if (choice == 0) {
      type.set_elem_type(1 + static_cast<int>(pickIndex(onnx::TensorProto::DataType_MAX)));
    } else if (choice == 1 || dims.empty()) {
      dims.Add()->set_dim_value(pickInteger(1));
    } else if (choice == 2) {
      dims.RemoveLast();
    } else if (auto &dim = dims[static_cast<int>(pickIndex(dims.size()))]; choice < 6) {
      dim.set_dim_param("n");
    } else {
      dim.set_dim_value(pickInteger(dim.dim_value()));
    }
  }

  void listMutations(onnx::GraphProto &graph) {
    for (onnx::ValueInfoProto &input : *graph.mutable_input())
      if (input.type().has_tensor_type())
        mutations.emplace_back([&] { mutateInput(*input.mutable_type()->mutable_tensor_type()); });
    for (onnx::TensorProto &tensor : *graph.mutable_initializer())
      mutations.emplace_back([&] { mutateTensor(tensor); });
    for (onnx::NodeProto &node : *graph.mutable_node()) {
      if (node.input_size() > 1)
        mutations.emplace_back([&] {
          std::string other = pickIndex(3) ? node.input(int(pickIndex(node.input_size()))) : "";
          node.set_input(static_cast<int>(pickIndex(node.input_size())), other);
        });
      for (onnx::AttributeProto &attribute : *node.mutable_attribute())
        listMutations(attribute);
    }
  }

  void listMutations(onnx::AttributeProto &attribute) {
    switch (attribute.type()) {
    case onnx::AttributeProto::INT:
      mutations.emplace_back([&] { attribute.set_i(pickInteger(attribute.i())); });
      break;
    case onnx::AttributeProto::FLOAT:
      mutations.emplace_back([&] { attribute.set_f(pickReal()); });
      break;
    case onnx::AttributeProto::INTS:
      mutations.emplace_back([&] { mutateList(*attribute.mutable_ints()); });
      break;
    case onnx::AttributeProto::TENSOR:
      mutations.emplace_back([&] { mutateTensor(*attribute.mutable_t()); });
      break;
    case onnx::AttributeProto::GRAPH: listMutations(*attribute.mutable_g()); break;
    default: break;
    }
  }

  std::minstd_rand random;
  std::vector<std::function<void()>> mutations;
};

} // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t maxSize,
                                          unsigned seed) {
  ModelMutator mutator(seed);
  onnx::ModelProto model;
  if (mutator.pickIndex(10) == 0 || !model.ParseFromArray(data, static_cast<int>(size)) ||
      !mutator.mutateGraph(*model.mutable_graph()) || model.ByteSizeLong() > maxSize)
    return LLVMFuzzerMutate(data, size, maxSize);
  return model.SerializeWithCachedSizesToArray(data) - data;
}

} // namespace nicolo
