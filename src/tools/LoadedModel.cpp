// A compiled model, loaded into this process through its C interface.
#include "tools/LoadedModel.h"

#include "core/Error.h"
#include "driver/TemporaryFolder.h"

#include "runtime/Pool.h"
#include "llvm/BinaryFormat/Magic.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/TargetParser/Host.h"

#include <dlfcn.h>

namespace nicolo {
namespace {

const nicolo_model &openLibrary(llvm::StringRef path) {
  // dlopen crashes on a file that is cut short, and says "no such file" of a foreign one.
  auto object = llvm::object::ObjectFile::createObjectFile(path);
  if (!object)
    throw Error("the library is damaged: " + llvm::toString(object.takeError()));
  llvm::Triple::ArchType arch = object->getBinary()->getArch();
  if (arch != llvm::Triple(llvm::sys::getProcessTriple()).getArch())
    throw Error("this machine cannot run a library for " + llvm::Triple::getArchTypeName(arch));

  // Without a slash, dlopen would search the system's folders.
  void *library = dlopen((path.contains('/') ? path.str() : "./" + path.str()).c_str(), RTLD_NOW);
  if (!library)
    throw Error(dlerror());
  const auto *model = static_cast<const nicolo_model *>(dlsym(library, NICOLO_MODEL_SYMBOL));
  if (!model)
    throw Error("this library was not compiled by Nicolo");
  return *model;
}

llvm::file_magic magicOf(llvm::StringRef path) {
  llvm::file_magic magic;
  return llvm::identify_magic(path, magic) ? llvm::file_magic(llvm::file_magic::unknown) : magic;
}

const nicolo_model &open(llvm::StringRef path, const CompileOptions &options,
                         std::vector<Site> *sites, std::vector<std::string> &sourceFiles) {
  if (magicOf(path) == llvm::file_magic::archive)
    throw Error("a static library cannot be loaded; link it into a program, or compile a .so");
  if (magicOf(path) == llvm::file_magic::elf_shared_object) {
    if (sites)
      throw Error("this library is compiled already; give the model, to be compiled for profiling");
    if (options != CompileOptions())
      throw Error("this library is compiled already, so compile options do not apply");
    sourceFiles = {path.str()};
    return openLibrary(path);
  }
  TemporaryFolder folder;
  std::string library = folder.pathOf("libmodel.so");
  sourceFiles = compileModel(path, library, options, sites);
  return openLibrary(library);
}

} // namespace

LoadedModel::LoadedModel(llvm::StringRef path, const CompileOptions &options, int32_t threads,
                         bool observed)
    : wasCompiled(magicOf(path) == llvm::file_magic::elf_shared_object),
      threadCount(threads ? threads : rt::defaultThreadCount()),
      model(open(path, options, observed ? &observedSites : nullptr, sourceFiles)),
      context(nullptr, model.destroy) {
  nicolo_context_options settings{};
  settings.size = sizeof settings;
  settings.threads = threads;
  nicolo_context *created = nullptr;
  nicolo_error error;
  if (model.create(&settings, &created, &error) != NICOLO_OK)
    throw Error(error.message);
  context.reset(created);
}

llvm::StringRef LoadedModel::cpu() const {
  return model.size > offsetof(nicolo_model, cpu) ? model.cpu() : "";
}

void LoadedModel::verifyWeights() const {
  nicolo_error error;
  if (model.size > offsetof(nicolo_model, verify_weights) &&
      model.verify_weights(context.get(), &error) != NICOLO_OK)
    throw Error(error.message);
}

void LoadedModel::observe(const rt::Observer &observer) {
  reinterpret_cast<const rt::Model &>(model).observe(context.get(), &observer);
}

std::vector<LoadedModel::Output> LoadedModel::run(llvm::ArrayRef<nicolo_value> inputs) {
  std::vector<nicolo_value *> values(model.output_count);
  nicolo_error error;
  if (model.run(context.get(), inputs.data(), inputs.size(), values.data(), values.size(), nullptr,
                &error) != NICOLO_OK)
    throw Error(error.message);
  std::vector<Output> outputs;
  for (nicolo_value *value : values)
    outputs.emplace_back(value, model.release);
  return outputs;
}

} // namespace nicolo
