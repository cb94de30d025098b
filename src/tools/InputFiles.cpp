// Binds the tensor files named on a command line to a model's inputs.
#include "tools/InputFiles.h"

#include "driver/TypeText.h"
#include "tools/Commands.h"

#include "llvm/Support/FileSystem.h"

using llvm::ArrayRef;
using llvm::StringRef;

namespace nicolo {
namespace {

std::string namesOf(ArrayRef<nicolo_port> ports) {
  auto quote = [](const nicolo_port &port) { return "'" + std::string(port.name) + "'"; };
  return ports.empty() ? "none" : llvm::join(llvm::map_range(ports, quote), ", ");
}

/// The port that starts `argument` as "NAME=". Names and paths may both contain '='.
const nicolo_port *namedIn(StringRef argument, ArrayRef<nicolo_port> ports) {
  const nicolo_port *longest = nullptr;
  for (const nicolo_port &port : ports)
    if (argument.starts_with(std::string(port.name) + "=") &&
        (!longest || strlen(port.name) > strlen(longest->name)))
      longest = &port;
  return longest;
}

} // namespace

InputFiles::InputFiles(ArrayRef<std::string> arguments, ArrayRef<nicolo_port> ports, StringRef role,
                       ArrayRef<nicolo_port> frozen, const InputSizes *sizes)
    : ports(ports) {
  std::vector<std::vector<nicolo_value *>> given(ports.size());
  auto bind = [&](const nicolo_port &port, StringRef path, onnx::TensorFile file) {
    std::vector<nicolo_value *> &bound = given[&port - ports.begin()];
    const nicolo_type *type = port.type->kind == NICOLO_OPTIONAL ? port.type->inner : port.type;
    if (!bound.empty() && type->kind != NICOLO_SEQUENCE)
      throw Error(path + ": " + role + " '" + port.name + "' is given twice");
    bound.push_back(keep(std::move(file)));
    paths.emplace_back(path);
  };

  std::vector<StringRef> unnamed;
  for (StringRef argument : arguments) {
    if (const nicolo_port *port = namedIn(argument, ports)) {
      StringRef path = argument.substr(strlen(port->name) + 1);
      bind(*port, path, readTensor(path, port->type));
    } else if (const nicolo_port *constant = namedIn(argument, frozen)) {
      throw Error(argument + ": this initialiser is a constant; compile with --overridable " +
                  constant->name);
    } else if (argument.contains('=') && !llvm::sys::fs::exists(argument)) {
      throw Error(argument + ": the model has no such " + role + "; it has " + namesOf(ports));
    } else if (isProtoFile(argument)) {
      onnx::TensorFile file = readTensor(argument, nullptr);
      const nicolo_port *port =
          llvm::find_if(ports, [&](const nicolo_port &port) { return file.name == port.name; });
      if (port != ports.end())
        bind(*port, argument, std::move(file));
      else
        unnamed.push_back(argument);
    } else {
      unnamed.push_back(argument);
    }
  }
  for (StringRef path : unnamed) {
    size_t next = llvm::find_if(given, [](auto &bound) { return bound.empty(); }) - given.begin();
    if (next == ports.size())
      throw Error(path + ": no " + role + " is left for this file; the model has " +
                  namesOf(ports));
    bind(ports[next], path, readTensor(path, ports[next].type));
  }

  if (sizes) {
    MadeUpInputs madeUp(*sizes, ports);
    for (auto [port, bound] : llvm::zip(ports, given))
      if (!bound.empty())
        madeUp.learn(*port.type, ArrayRef(bound.front()->shape, bound.front()->rank));
    for (auto [port, bound] : llvm::zip(ports, given))
      if (bound.empty() && !(port.flags & NICOLO_PORT_HAS_DEFAULT)) {
        bound.push_back(keep(madeUp.make(port)));
        areMadeUp = true;
      }
  }

  // The library refuses an input that is left out and may not be.
  for (auto [port, bound] : llvm::zip(ports, given))
    inputs.push_back(bound.empty() ? nicolo_value{} : *wrap(*port.type, bound));
}

std::vector<LoadedModel::Output> InputFiles::feed(LoadedModel &model) const {
  try {
    return model.run(inputs);
  } catch (const Error &error) {
    if (!areMadeUp)
      throw;
    throw MultilineError({error.what(), "the inputs were made up as " + describe() +
                                            "; give files, --size or --input-shape"});
  }
}

std::string InputFiles::describe() const {
  std::vector<std::string> parts;
  for (auto [port, input] : llvm::zip(ports, inputs))
    parts.push_back(std::string(port.name) + " " + typeText(input));
  return parts.empty() ? "none" : llvm::join(parts, ", ");
}

nicolo_value *InputFiles::wrap(const nicolo_type &type, std::vector<nicolo_value *> given) {
  if (type.kind == NICOLO_OPTIONAL)
    given = {wrap(*type.inner, given)};
  else if (type.kind != NICOLO_SEQUENCE)
    return given.front();
  List &list = lists.emplace_back(List{given, std::ssize(given), {}});
  list.value = {type.kind, 0, 1, &list.length, list.items.data()};
  return &list.value;
}

} // namespace nicolo
