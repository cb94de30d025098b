// LLVM's objcopy, as a library.
#include "driver/Symbols.h"

#include "llvm/ObjCopy/CommonConfig.h"
#include "llvm/ObjCopy/ELF/ELFConfig.h"
#include "llvm/ObjCopy/ELF/ELFObjcopy.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/StringSaver.h"

using namespace llvm;

namespace nicolo {

static object::ELF64LEObjectFile parse(StringRef object) {
  return cantFail(object::ELF64LEObjectFile::create({object, ""}));
}

static std::string edit(StringRef object, const objcopy::CommonConfig &config) {
  object::ELF64LEObjectFile input = parse(object);
  std::string output;
  raw_string_ostream os(output);
  cantFail(objcopy::elf::executeObjcopyOnBinary(config, {}, input, os));
  return output;
}

std::string localise(StringRef object, ArrayRef<std::string> exports) {
  objcopy::CommonConfig config;
  for (const std::string &name : exports)
    cantFail(config.SymbolsToKeepGlobal.addMatcher(objcopy::NameOrPattern::create(
        name, objcopy::MatchStyle::Literal, [](llvm::Error error) { return error; })));
  return edit(object, config);
}

void renameDefinitions(MutableArrayRef<std::string> objects, StringRef suffix) {
  BumpPtrAllocator memory;
  StringSaver names(memory);
  objcopy::CommonConfig config;
  for (StringRef object : objects)
    for (auto file = parse(object); const object::ELFSymbolRef &symbol : file.symbols())
      if (symbol.getBinding() != ELF::STB_LOCAL &&
          !(cantFail(symbol.getFlags()) & object::SymbolRef::SF_Undefined)) {
        StringRef name = cantFail(symbol.getName());
        config.SymbolsToRename[name] = names.save(name + suffix);
      }
  for (std::string &object : objects)
    object = edit(object, config);
}

} // namespace nicolo
