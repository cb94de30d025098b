// The kernel that decodes image files, through stb_image.
#include "Netpbm.h"

#include <algorithm>
#include <climits>
#include <numeric>
#include <pthread.h>
#include <string_view>
#include <unistd.h>

namespace nicolo::rt {
namespace {

/// Holds the Context that the thread decodes for, since stb_image's allocation hooks take no
/// argument for it. `thread_local` would make a library depend on the dynamic loader.
pthread_key_t contextKey;
bool hasContextKey = false;

[[gnu::constructor(101)]] void createContextKey() {
  hasContextKey = pthread_key_create(&contextKey, nullptr) == 0;
}

[[gnu::destructor(101)]] void deleteContextKey() {
  if (hasContextKey)
    pthread_key_delete(contextKey);
}

Context &getContext() {
  void *context = pthread_getspecific(contextKey);
  while (!context) // Another thread has called `exit`, which deleted the key.
    pause();
  return *static_cast<Context *>(context);
}

/// A failure unwinds through stb_image, whose blocks the end of the run then frees. The memory is
/// zeroed because a truncated file leaves pixels unwritten, which must not show an earlier run's
/// data.
[[gnu::malloc, gnu::noinline]] void *allocateZeroed(size_t bytes) {
  return std::memset(getContext().allocate(bytes), 0, bytes);
}

void freeBlock(void *memory) {
  if (memory)
    getContext().heap.free(memory);
}

void *reallocateBlock(void *memory, size_t oldBytes, size_t newBytes) {
  void *resized = allocateZeroed(newBytes);
  if (memory)
    std::memcpy(resized, memory, std::min(oldBytes, newBytes));
  freeBlock(memory);
  return resized;
}

} // namespace
} // namespace nicolo::rt

#define STBI_MALLOC nicolo::rt::allocateZeroed
#define STBI_FREE nicolo::rt::freeBlock
#define STBI_REALLOC_SIZED nicolo::rt::reallocateBlock
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#define STBI_NO_FAILURE_STRINGS
#define STBI_NO_LINEAR
#define STBI_NO_STDIO
#define STBI_NO_THREAD_LOCALS
#define STBI_ASSERT(condition)
// An empty first chunk of a PNG file is copied to a null pointer, which memcpy does not allow.
#define memcpy(destination, source, bytes) ((bytes) ? memcpy(destination, source, bytes) : nullptr)
#include <stb/stb_image.h>
#undef memcpy

namespace nicolo::rt {
namespace {

using namespace std::string_view_literals;

struct Signature {
  const char *format;
  std::string_view bytes;
  size_t offset = 0;
};

constexpr Signature unsupported[] = {
    {"JPEG 2000", "\0\0\0\x0CjP  "sv},
    {"JPEG 2000", "\xFF\x4F\xFF\x51"},
    {"TIFF", "II*\0"sv},
    {"TIFF", "MM\0*"sv},
    {"WebP", "WEBP", 8},
    {"PBM", "P1"},
    {"PBM", "P4"},
    {"plain-text PGM", "P2"},
    {"plain-text PPM", "P3"},
};

bool hasSignature(std::span<const uint8_t> file, std::string_view bytes, size_t offset = 0) {
  return file.size() >= offset + bytes.size() && !memcmp(&file[offset], bytes.data(), bytes.size());
}

/// `tables` is the payload of a DHT segment.
bool areHuffmanTablesValid(std::span<const uint8_t> tables) {
  constexpr size_t headerBytes = 17, maxSymbolCount = 256;
  while (tables.size() >= headerBytes) {
    size_t symbolCount = std::accumulate(&tables[1], tables.data() + headerBytes, size_t{0});
    if (symbolCount > maxSymbolCount || headerBytes + symbolCount > tables.size())
      return false;
    tables = tables.subspan(headerBytes + symbolCount);
  }
  return tables.empty();
}

/// stb_image 2.27 overruns its arrays on a Huffman table of too many symbols. This visits every
/// segment that it would.
bool areJpegSegmentsValid(std::span<const uint8_t> file) {
  constexpr uint8_t huffmanMarker = 0xC4, firstRestartMarker = 0xD0, endMarker = 0xD9;
  while (true) {
    auto prefix = std::ranges::find(file, 0xFF);
    auto marker = std::find_if(prefix, file.end(), [](uint8_t byte) { return byte != 0xFF; });
    if (marker == file.end() || *marker == endMarker)
      return true;
    file = {marker + 1, file.end()};
    // A stuffed zero, a restart marker and the start of the image have no length.
    if (*marker == 0 || (*marker >= firstRestartMarker && *marker < endMarker))
      continue;
    size_t length = file.size() < 2 ? 0 : file[0] << 8 | file[1];
    if (length < 2 || length > file.size() ||
        (*marker == huffmanMarker && !areHuffmanTablesValid(file.subspan(2, length - 2))))
      return false;
    file = file.subspan(length);
  }
}

/// Returns uint8[height, width, 3], or null if `file` is not a valid JPEG, PNG or BMP image.
Value *decodeWithStb(const Call &call, std::span<const uint8_t> file) {
  if (hasSignature(file, "\xFF") && !areJpegSegmentsValid(file))
    return nullptr;
  if (!hasContextKey || pthread_setspecific(contextKey, &call.context) != 0)
    call.fail("cannot decode an image: the process has no thread-specific data key left");
  int size = static_cast<int>(std::min<size_t>(file.size(), INT_MAX)), width = 0, height = 0;
  stbi_uc *pixels = stbi_load_from_memory(file.data(), size, &width, &height, nullptr, 3);
  if (!pixels)
    return nullptr;
  const int64_t shape[] = {height, width, 3};
  Value *image = newTensor(call.context, NICOLO_UINT8, shape);
  std::memcpy(image->data, pixels, image->bytes);
  stbi_image_free(pixels);
  return image;
}

} // namespace

/// (a file's bytes) -> uint8[height, width, 3], which is empty if the file is not a valid image
NICOLO_KERNEL(decode_image) {
  std::span file = call.inputs[0]->elements<const stbi_uc>();
  for (const auto &[format, bytes, offset] : unsupported)
    if (hasSignature(file, bytes, offset))
      call.fail(format, " images are not supported; use JPEG, PNG, BMP, or binary PGM or PPM");

  Value *image = hasSignature(file, "P5") || hasSignature(file, "P6")
                     ? decodeNetpbm(call.context, file)
                     : decodeWithStb(call, file);
  const int64_t emptyShape[] = {0, 0, 3};
  call.outputs[0] = image ? image : newTensor(call.context, NICOLO_UINT8, emptyShape);
}

} // namespace nicolo::rt
