// `nicolo inspect`: describes a model or a library, and runs neither.
#include "codegen/Costs.h"
#include "driver/DeclaredType.h"
#include "driver/Description.h"
#include "onnx/Import.h"
#include "tools/Commands.h"
#include "tools/Text.h"

#include "llvm/Support/FormatVariadic.h"

#include <deque>
#include <filesystem>

using llvm::StringRef;
namespace fs = std::filesystem;
namespace json = llvm::json;

namespace nicolo {
namespace {

/// A shape for each tensor input, as `--shape` takes it.
std::vector<std::string> chooseShapes(const Signature &signature, const InputSizes &sizes) {
  std::deque<DeclaredType> types;
  std::vector<nicolo_port> ports;
  for (const Signature::Port &port : signature.inputs)
    ports.push_back({port.name.c_str(), &types.emplace_back(port).get(), 0});
  MadeUpInputs madeUp(sizes, ports);
  std::vector<std::string> shapes;
  for (const nicolo_port &port : ports)
    if (port.type->kind == NICOLO_TENSOR && madeUp.hasShapeFor(port))
      shapes.push_back(
          llvm::formatv("{0}={1:$[x]}", port.name, llvm::iterator_range(madeUp.shapeFor(port))));
  return shapes;
}

void addCosts(json::Object &description, StringRef model, CompileOptions options,
              const std::vector<std::string> &shapes) {
  llvm::append_range(options.shapes, shapes);
  description["shapes"] = jsonTexts(shapes);
  try {
    Costs costs = estimateCosts(model, options);
    json::Object operations;
    for (const auto &[kind, count] : costs.operations)
      operations[kind] = count;
    description["costs"] = json::Object{{"operations", std::move(operations)},
                                        {"memory_bytes", costs.memoryBytes},
                                        {"weight_bytes", costs.weightBytes},
                                        {"is_lower_bound", costs.isLowerBound}};
  } catch (const Error &error) {
    description["refusal"] = llvm::join(llvm::map_range(getErrorLines(error), printable), "\n");
  }
}

json::Object describeModelFile(const InspectCommand &command) {
  const auto &[model, options] = std::tie(command.model, command.options);
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  auto module =
      onnx::importModel(context, model, {options.dims, options.shapes, options.overridable});
  Signature signature = onnx::readSignature(*module);
  json::Object description =
      command.isBrief ? describeSignature(signature) : describeModel(model, *module);
  for (std::string &file : signature.dataFiles)
    file = fs::path(file).lexically_relative(fs::absolute(model).parent_path());
  description["data_files"] = jsonTexts(signature.dataFiles);
  if (command.isBrief)
    return description;
  for (auto [output, type] :
       llvm::zip(*description.getArray("outputs"), inferOutputTypes(model, options)))
    if (!type.empty())
      (*output.getAsObject())["inferred"] = jsonText(type);
  addCosts(description, model, options, chooseShapes(signature, command.sizes));
  return description;
}

/// Reads a description, which in a library may lack any field.
class Field {
public:
  Field(const json::Value *value) : value(value) {}

  explicit operator bool() const { return value; }
  Field operator[](StringRef key) const {
    return value && value->getAsObject() ? value->getAsObject()->get(key) : nullptr;
  }
  std::string text() const { return value ? value->getAsString().value_or("").str() : ""; }
  double number() const { return value ? value->getAsNumber().value_or(0) : 0; }
  bool flag() const { return value && value->getAsBoolean().value_or(false); }

  std::vector<Field> items() const {
    std::vector<Field> items;
    if (value && value->getAsArray())
      llvm::append_range(items, llvm::make_pointer_range(*value->getAsArray()));
    return items;
  }

  /// The members of an object of numbers, greatest first.
  std::vector<std::pair<double, std::string>> numbers() const {
    std::vector<std::pair<double, std::string>> members;
    if (value && value->getAsObject())
      for (const auto &[key, member] : *value->getAsObject())
        members.emplace_back(Field(&member).number(), key.str());
    std::ranges::sort(members, {},
                      [](auto &member) { return std::pair(-member.first, member.second); });
    return members;
  }

private:
  const json::Value *value;
};

class Printer {
public:
  void print(Field description) {
    for (StringRef role : {"input", "frozen", "output"})
      for (Field port : description[role == "frozen" ? role.str() : role.str() + "s"].items())
        addPort(role, port);
    Field metadata = description["metadata"];
    add("graph", {metadata["graph_name"].text()});
    add("producer", {metadata["producer_name"].text()});
    add("data files", textsOf(description["data_files"]));
    if (description["opsets"])
      addContents(description);
    if (Field library = description["library"])
      addLibrary(library);
    add("for inputs", textsOf(description["shapes"]));
    if (Field costs = description["costs"])
      addCosts(costs);
    if (std::string refusal = description["refusal"].text(); !refusal.empty())
      for (std::string label = "refused"; StringRef line : llvm::split(refusal, '\n'))
        table.add({std::exchange(label, ""), line.str()});
    table.print(llvm::outs());
  }

private:
  static std::vector<std::string> textsOf(Field array) {
    std::vector<std::string> texts;
    for (Field item : array.items())
      texts.push_back(item.text());
    return texts;
  }

  /// Each member of an object of numbers, as "NAME NUMBER".
  static std::vector<std::string> listOf(Field numbers, std::optional<StringRef> unit = {}) {
    std::vector<std::string> parts;
    for (const auto &[number, name] : numbers.numbers())
      parts.push_back(name + " " +
                      (unit ? StringRef(formatAmount(number, *unit)).rtrim().str()
                            : llvm::formatv("{0:f0}", number).str()));
    return parts;
  }

  static double sumOf(Field numbers) {
    return llvm::sum_of(llvm::make_first_range(numbers.numbers()), 0.0);
  }

  /// Joins `parts` with commas, over as many lines as they need.
  void add(std::string label, const std::vector<std::string> &parts) {
    constexpr size_t width = 86;
    std::string line;
    for (const std::string &part : parts) {
      if (!line.empty() && line.size() + part.size() > width)
        table.add({std::exchange(label, ""), std::exchange(line, "") + ","});
      line += (line.empty() ? "" : ", ") + part;
    }
    if (!line.empty())
      table.add({label, line});
  }

  void addPort(StringRef role, Field port) {
    std::string declared = port["type"]["text"].text(), inferred = port["inferred"].text();
    add(role.str(), {port["name"].text() + ": " + declared +
                     (port["has_default"].flag() ? ", which may be left out" : "")});
    if (!inferred.empty() && inferred != declared)
      add("", {"  inferred: " + inferred});
  }

  void addContents(Field description) {
    add("opsets", listOf(description["opsets"]));
    add("nodes", {llvm::formatv("{0:f0}", sumOf(description["operators"]))});
    add("operators", listOf(description["operators"]));
    add("weights", {formatAmount(description["weights"]["bytes"].number(), "B")});
    add("  elements", listOf(description["weights"]["elements"], ""));
  }

  void addLibrary(Field library) {
    std::string file = library["weight_file"].text();
    add("library", {"by nicolo " + library["compiler"].text(), library["target"].text(),
                    library["cpu"].text(), library["provider"].text()});
    add("  weights", {formatAmount(library["weight_bytes"].number(), "B") + " in " +
                      (file.empty() ? "the library" : file)});
  }

  void addCosts(Field costs) {
    std::string bound = costs["is_lower_bound"].flag() ? "at least " : "";
    add("arithmetic", {bound + formatAmount(sumOf(costs["operations"]), "FLOP")});
    add("  by kernel", listOf(costs["operations"], "FLOP"));
    add("memory", {bound + formatAmount(costs["memory_bytes"].number(), "B") + " of tensors",
                   formatAmount(costs["weight_bytes"].number(), "B") + " of compiled weights"});
  }

  Table table{"ll"};
};

} // namespace

void InspectCommand::execute() const {
  blaming(model, [&] {
    std::optional<json::Object> carried = readDescription(model);
    if (carried && (options != CompileOptions() || !sizes.dims.empty() || !sizes.shapes.empty()))
      throw Error("this library is compiled already, so compile options and sizes do not apply");
    json::Value description = carried ? std::move(*carried) : describeModelFile(*this);
    if (asJson)
      printJson(description);
    else
      Printer().print(&description);
  });
}

} // namespace nicolo
