// The weights come from the library, from the caller's memory, or from a mapped file.
#include "WeightFile.h"

#include "Allocator.h"
#include "Context.h"
#include "Message.h"
#include "WeightDigest.h"

#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

namespace nicolo::rt {
namespace {

/// Makes `path` the file `name` beside the library or program whose memory holds `name`.
void besideOwner(const char *name, std::span<char> path) {
  struct Search {
    uintptr_t address;
    const char *owner;
  } search{reinterpret_cast<uintptr_t>(name), ""};
  dl_iterate_phdr(
      [](dl_phdr_info *object, size_t, void *argument) {
        auto &search = *static_cast<Search *>(argument);
        for (const auto &segment : std::span(object->dlpi_phdr, object->dlpi_phnum))
          if (segment.p_type == PT_LOAD &&
              search.address - object->dlpi_addr - segment.p_vaddr < segment.p_memsz)
            search.owner = object->dlpi_name;
        return 0;
      },
      &search);
  std::snprintf(path.data(), path.size(), "%s", search.owner);
  // The program itself has no name in that list.
  if (ssize_t length = path[0] ? 0 : readlink("/proc/self/exe", path.data(), path.size() - 1);
      length > 0)
    path[length] = 0;
  const char *slash = std::strrchr(path.data(), '/');
  std::span fileName = path.subspan(slash ? slash + 1 - path.data() : 0);
  std::snprintf(fileName.data(), fileName.size(), "%s", name);
}

/// Why these are not the model's weights, or null if they are.
const char *fault(const Model &model, const void *file, size_t size) {
  const WeightFileHeader &expected = model.weightFileHeader;
  if (size < sizeof expected || std::memcmp(file, expected.magic, sizeof expected.magic) != 0)
    return "it is not a file of Nicolo's weights";
  if (std::memcmp(file, &expected, sizeof expected) != 0)
    return "it belongs to another model, or to another compile of this one";
  return size < expected.fileBytes ? "it is cut short" : nullptr;
}

} // namespace

WeightFile::~WeightFile() {
  if (mapping)
    munmap(mapping, size);
}

const char *WeightFile::open(const Model &model, const nicolo_context_options &options,
                             nicolo_error &error) {
  const char *path = options.weights_path;
  auto refuse = [&](const char *reason) {
    Message message = describe(error, NICOLO_INVALID_ARGUMENT);
    message << "cannot use the weights";
    if (path)
      (message << " in '").name(path) << "'";
    message << ": " << reason;
    return nullptr;
  };
  if (model.weights)
    return path || options.weights ? refuse("this library holds its own") : model.weights;
  if (path && options.weights)
    return refuse("they are given in memory as well");

  const void *file = options.weights;
  char beside[PATH_MAX];
  if (file) {
    size = options.weights_size;
    if (reinterpret_cast<uintptr_t>(file) % cacheLine)
      return refuse("they are not aligned to 64 bytes");
  } else {
    if (!path) {
      besideOwner(model.weightFileName, beside);
      path = beside;
    }
    // Without O_NONBLOCK, a pipe would hang.
    int descriptor = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
      return refuse(std::strerror(errno));
    size = lseek(descriptor, 0, SEEK_END);
    file = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (file == MAP_FAILED)
      return refuse("it is empty, or cannot be mapped into memory");
    mapping = const_cast<void *>(file);
  }
  const char *reason = fault(model, file, size);
  return reason ? refuse(reason)
                : static_cast<const char *>(file) + WeightFileHeader::weightsOffset;
}

nicolo_status nicolo_rt_verify_weights(const nicolo_context *context, nicolo_error *errorOrNull) {
  nicolo_error ignored;
  nicolo_error &error = errorOrNull ? *errorOrNull : ignored;
  if (!context) {
    describe(error, NICOLO_INVALID_ARGUMENT) << "the context is null";
    return error.status;
  }
  const Model &model = context->model;
  if (model.weights)
    return NICOLO_OK;
  const char *file = context->weights - WeightFileHeader::weightsOffset;
  if (!fault(model, file, model.weightFileHeader.fileBytes) && hasValidDigest(file))
    return NICOLO_OK;
  (describe(error, NICOLO_INVALID_ARGUMENT) << "the weight file '").name(model.weightFileName)
      << "' is damaged: its contents do not match its digest";
  return error.status;
}

} // namespace nicolo::rt
