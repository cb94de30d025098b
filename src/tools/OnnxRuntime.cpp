// Trades .npy files with onnxruntime_values.py.
#include "tools/OnnxRuntime.h"

#include "core/MultilineError.h"
#include "driver/Embedded.h"
#include "driver/JsonText.h"
#include "driver/OutputFile.h"
#include "driver/TemporaryFolder.h"
#include "onnx/Outline.h"
#include "tools/Npy.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Program.h"

using llvm::ArrayRef;
using llvm::StringRef;
namespace json = llvm::json;

namespace nicolo {

static void runScript(StringRef python, StringRef model, const TemporaryFolder &folder) {
  llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName(python);
  if (!program)
    throw Error("cannot find '" + python + "'; name a Python that has onnxruntime with --python");
  std::string script = folder.pathOf("script.py"), log = folder.pathOf("log"), reason;
  writeFile(script, embeddedOnnxRuntimeScript());
  if (llvm::sys::ExecuteAndWait(*program, {*program, script, model}, std::nullopt,
                                {StringRef(), log, log}, 0, 0, &reason) == 0)
    return;
  if (auto messages = llvm::MemoryBuffer::getFile(log); messages && reason.empty())
    reason = (*messages)->getBuffer().rtrim();
  throw MultilineError::splitLines("ONNX Runtime failed: " + reason);
}

std::vector<Leaves> runOnnxRuntime(StringRef python, StringRef model, ArrayRef<nicolo_port> ports,
                                   ArrayRef<nicolo_value> inputs, ArrayRef<std::string> names) {
  TemporaryFolder folder;
  int files = 0;
  // A tensor is the name of its file, and a sequence is a list.
  auto save = [&](auto &self, const nicolo_value &value) -> json::Value {
    if (value.kind == NICOLO_TENSOR) {
      std::string name = llvm::formatv("input{0}.npy", files++);
      writeNpy(folder.pathOf(name), value);
      return name;
    }
    json::Array list;
    for (const nicolo_value *item :
         ArrayRef(static_cast<nicolo_value **>(value.data), value.shape[0]))
      list.push_back(self(self, *item));
    return value.kind == NICOLO_OPTIONAL ? std::move(list.front()) : std::move(list);
  };
  json::Object feed;
  for (auto [port, input] : llvm::zip(ports, inputs))
    if (input.kind != NICOLO_NONE)
      feed[jsonText(port.name)] = save(save, input);
  std::vector<std::string> declared = onnx::readOutline(model).outputs, added = names;
  std::erase_if(added, [&](const std::string &name) { return llvm::is_contained(declared, name); });
  json::Value request = json::Object{
      {"added", jsonTexts(added)}, {"inputs", std::move(feed)}, {"outputs", jsonTexts(names)}};
  writeFile(folder.pathOf("request.json"), llvm::formatv("{0}", request).str());

  runScript(python, model, folder);

  std::vector<Leaves> values(names.size());
  for (auto [number, leaves] : llvm::enumerate(values))
    for (std::string path; llvm::sys::fs::exists(
             path = folder.pathOf(llvm::formatv("output{0}.{1}.npy", number, leaves.size())));)
      leaves.emplace_back(readTensor(path, nullptr));
  return values;
}

} // namespace nicolo
