// The link step, with lld as a library.
#include "driver/Link.h"

#include "core/MultilineError.h"
#include "driver/Archive.h"
#include "driver/Descriptor.h"
#include "driver/Embedded.h"
#include "driver/Header.h"
#include "driver/OutputFile.h"
#include "driver/TemporaryFolder.h"
#include "driver/WeightSection.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

LLD_HAS_DRIVER(elf)

using namespace llvm;

namespace nicolo {
namespace {

/// Code reaches its data by 32-bit offsets, and needs some of that range itself.
constexpr uint64_t mostStaticWeights = (uint64_t{2048} - 64) << 20;

/// The NAME of libNAME.so or libNAME.a.
StringRef modelName(const LinkJob &job) {
  StringRef name = sys::path::filename(job.output);
  name = name.substr(0, name.rfind(job.isStatic() ? ".a" : ".so"));
  if (name != "lib")
    name.consume_front("lib");
  return name.empty() ? "model" : name;
}

/// A C identifier that cannot clash with the runtime's own names.
std::string identifierFor(StringRef name) {
  std::string identifier = name.str();
  std::ranges::replace_if(identifier, [](char c) { return !isAlnum(c); }, '_');
  return isDigit(name.front()) || identifier.starts_with("nicolo_") ? "model_" + identifier
                                                                    : identifier;
}

/// The shared library, or the one object of a static one, with a placeholder for its weights.
std::string runLinker(const LinkJob &job, const Descriptor &descriptor) {
  // lld reads and writes only files.
  TemporaryFolder folder;
  auto file = [&, count = 0](StringRef bytes) mutable {
    std::string path = folder.pathOf(Twine(count++));
    writeFile(path, bytes);
    return path;
  };
  std::string output = folder.pathOf("library");
  std::vector<std::string> arguments = {
      "ld.lld",
      "--output=" + output,
      "--no-mmap-output-file", // a full disk would be a SIGBUS
      "--gc-sections",
      "--threads=1",
      file(descriptor.object),
  };
  for (const std::string &object : job.objects)
    arguments.push_back(file(object));
  append_range(arguments, job.files);
  TargetFiles files = embeddedFilesFor(Triple(Triple::normalize(job.triple)));
  arguments.push_back(file(files.runtime));
  if (job.isStatic()) {
    append_values(arguments, "--relocatable", "--force-group-allocation");
    for (const std::string &name : descriptor.exports)
      arguments.push_back("--undefined=" + name);
  } else {
    std::string layout = formatv("SECTIONS {{ {0} : {{ *({0}) } } INSERT AFTER .bss;\n"
                                 "VERSION {{ {{ global: {1}; local: *; }; }\n",
                                 weightSection, join(descriptor.exports, "; "));
    append_values(arguments, "-shared", ("--soname=" + sys::path::filename(job.output)).str(),
                  "--script=" + file(layout), "--eh-frame-hdr", "--hash-style=gnu", "--as-needed",
                  "-zdefs", "-znow");
    append_range(arguments, map_to_vector(files.glibc, std::ref(file)));
    arguments.emplace_back("-Bsymbolic"); // every model exports the same descriptor name
  }

  std::string messages;
  raw_string_ostream errors(messages);
  auto argv = map_to_vector(arguments, [](const std::string &word) { return word.c_str(); });
  if (lld::lldMain(argv, errors, errors, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    throw MultilineError::splitLines("the link failed: " + messages);
  auto image = MemoryBuffer::getFile(output);
  if (!image)
    throw nicolo::Error("cannot read the linker's output: " + image.getError().message());
  return (*image)->getBuffer().str();
}

} // namespace

std::string getHeaderPath(const LinkJob &job) {
  SmallString<128> path(sys::path::parent_path(job.output));
  sys::path::append(path, modelName(job) + ".h");
  return std::string(path);
}

void linkLibrary(const LinkJob &job) {
  std::string prefix = identifierFor(modelName(job));
  OutputFile library(job.output, /*executable=*/!job.isStatic());
  OutputFile header(getHeaderPath(job));
  std::optional<OutputFile> weights;
  rt::WeightFileHeader weightFileHeader;
  if (!job.weightFile.empty()) {
    weightFileHeader = writeWeightFile(job, weights.emplace(job.weightFile));
  } else if (job.isStatic() && job.weightBytes > mostStaticWeights) {
    throw nicolo::Error(
        "a program cannot link 2 GiB of weights; keep them apart with --weights FILE");
  }
  Descriptor descriptor = emitDescriptor(job, prefix, weightFileHeader);
  if (job.isStatic())
    writeStaticLibrary(runLinker(job, descriptor), descriptor.exports, job, library);
  else
    writeWithWeights(runLinker(job, descriptor), job, library);
  header.stream() << renderHeader(job, prefix);
  header.check();
  library.check();
  if (weights)
    weights->commit();
  library.commit();
  header.commit();
}

} // namespace nicolo
