// Binds the tensor files named on a command line to a model's inputs, or to its outputs.
#pragma once

#include "tools/LoadedModel.h"
#include "tools/MadeUpInputs.h"
#include "tools/OwnedTensor.h"

#include <deque>

namespace nicolo {

class InputFiles {
public:
  /// Each argument is NAME=FILE or FILE. A FILE alone goes to the input that its .pb names, or else
  /// to the first input that nothing names. Naming a sequence again adds an element to it.
  /// With `sizes`, each input that needs a value and has no file is made up.
  InputFiles(llvm::ArrayRef<std::string> arguments, const LoadedModel &model,
             const InputSizes *sizes = nullptr)
      : InputFiles(arguments, model.inputs(), "input", model.frozen(), sizes) {}
  /// The same for any ports. Messages call each a `role`.
  InputFiles(llvm::ArrayRef<std::string> arguments, llvm::ArrayRef<nicolo_port> ports,
             llvm::StringRef role, llvm::ArrayRef<nicolo_port> frozen = {},
             const InputSizes *sizes = nullptr);

  /// In the model's order, valid while this object lives.
  llvm::ArrayRef<nicolo_value> values() const { return inputs; }
  llvm::ArrayRef<std::string> getPaths() const { return paths; }
  /// As "x float32[1,3], y int64[2]".
  std::string describe() const;

  /// Runs `model` on these inputs. If it fails on made-up ones, the Error says so.
  std::vector<LoadedModel::Output> feed(LoadedModel &model) const;

private:
  struct List {
    std::vector<nicolo_value *> items;
    int64_t length;
    nicolo_value value;
  };

  nicolo_value *keep(onnx::TensorFile file) { return &tensors.emplace_back(std::move(file)).value; }
  nicolo_value *wrap(const nicolo_type &type, std::vector<nicolo_value *> given);

  llvm::ArrayRef<nicolo_port> ports;
  std::vector<std::string> paths;
  bool areMadeUp = false;
  std::deque<OwnedTensor> tensors;
  std::deque<List> lists;
  std::vector<nicolo_value> inputs;
};

} // namespace nicolo
