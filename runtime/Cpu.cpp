// Asks the CPU which instructions it has, and compares them with what a model's code uses.
#include "Cpu.h"

#include "Message.h"

#include <cstring>
#include <utility>

#if defined(__x86_64__)
#include <cpuid.h>
#else
#include <sys/auxv.h>
#endif

namespace nicolo::rt {
namespace {

struct Feature {
  char name[20];
  uint8_t word;
  uint8_t bit;
  uint8_t state = 0; // the bits of XCR0 that say that the kernel saves its registers
};

#if defined(__x86_64__)

enum Word : uint8_t { Ecx1, Ebx7, Ecx7, Edx7, Eax71, Edx71, EcxExtended, WordCount };
constexpr uint8_t ymm = 0x06;
constexpr uint8_t zmm = 0xE6;

constexpr Feature knownFeatures[] = {
    {"sse3", Ecx1, 0},
    {"pclmul", Ecx1, 1},
    {"ssse3", Ecx1, 9},
    {"fma", Ecx1, 12, ymm},
    {"cx16", Ecx1, 13},
    {"sse4.1", Ecx1, 19},
    {"sse4.2", Ecx1, 20},
    {"movbe", Ecx1, 22},
    {"popcnt", Ecx1, 23},
    {"avx", Ecx1, 28, ymm},
    {"f16c", Ecx1, 29, ymm},
    {"bmi", Ebx7, 3},
    {"avx2", Ebx7, 5, ymm},
    {"bmi2", Ebx7, 8},
    {"avx512f", Ebx7, 16, zmm},
    {"avx512dq", Ebx7, 17, zmm},
    {"adx", Ebx7, 19},
    {"avx512ifma", Ebx7, 21, zmm},
    {"avx512cd", Ebx7, 28, zmm},
    {"avx512bw", Ebx7, 30, zmm},
    {"avx512vl", Ebx7, 31, zmm},
    {"avx512vbmi", Ecx7, 1, zmm},
    {"avx512vbmi2", Ecx7, 6, zmm},
    {"gfni", Ecx7, 8},
    {"vpclmulqdq", Ecx7, 10, ymm},
    {"avx512vnni", Ecx7, 11, zmm},
    {"avx512bitalg", Ecx7, 12, zmm},
    {"avx512vpopcntdq", Ecx7, 14, zmm},
    {"avx512fp16", Edx7, 23, zmm},
    {"avxvnni", Eax71, 4, ymm},
    {"avx512bf16", Eax71, 5, zmm},
    {"avxifma", Eax71, 23, ymm},
    {"avxvnniint8", Edx71, 4, ymm},
    {"avxneconvert", Edx71, 5, ymm},
    {"avxvnniint16", Edx71, 10, ymm},
    {"avx10.1", Edx71, 19, zmm},
    {"egpr", Edx71, 21},
    {"sahf", EcxExtended, 0},
    {"lzcnt", EcxExtended, 5},
    {"sse4a", EcxExtended, 6},
    {"xop", EcxExtended, 11, ymm},
    {"fma4", EcxExtended, 16, ymm},
    {"tbm", EcxExtended, 21},
};

struct Host {
  unsigned words[WordCount] = {};
  unsigned state = 0;

  Host() {
    unsigned unused = 0;
    unsigned subleaves = 0;
    __get_cpuid(1, &unused, &unused, &words[Ecx1], &unused);
    __get_cpuid_count(7, 0, &subleaves, &words[Ebx7], &words[Ecx7], &words[Edx7]);
    if (subleaves >= 1)
      __get_cpuid_count(7, 1, &words[Eax71], &unused, &unused, &words[Edx71]);
    __get_cpuid(0x80000001, &unused, &unused, &words[EcxExtended], &unused);
    if (words[Ecx1] & bit_OSXSAVE)
      asm volatile("xgetbv" : "=a"(state) : "c"(0) : "edx");
  }
};

#else

enum Word : uint8_t { Hwcap, Hwcap2, WordCount };

constexpr Feature knownFeatures[] = {
    {"lse", Hwcap, 8},        {"fullfp16", Hwcap, 10}, {"rdm", Hwcap, 12},
    {"complxnum", Hwcap, 14}, {"rcpc", Hwcap, 15},     {"sha3", Hwcap, 17},
    {"dotprod", Hwcap, 20},   {"sve", Hwcap, 22},      {"fp16fml", Hwcap, 23},
    {"sve2", Hwcap2, 1},      {"fptoint", Hwcap2, 8},  {"i8mm", Hwcap2, 13},
    {"bf16", Hwcap2, 14},     {"sme", Hwcap2, 23},     {"cssc", Hwcap2, 34},
    {"mops", Hwcap2, 43},
};

struct Host {
  unsigned long words[WordCount] = {getauxval(AT_HWCAP), getauxval(AT_HWCAP2)};
  unsigned state = 0;
};

#endif

bool lists(const char *features, const char *name) {
  size_t length = std::strlen(name);
  for (const char *at = features; (at = std::strstr(at, name)); at += length)
    if ((at == features || at[-1] == ',') && (at[length] == ',' || at[length] == 0))
      return true;
  return false;
}

bool lacks(const Host &host, const Variant &variant, const Feature &feature) {
  bool present = (host.words[feature.word] >> feature.bit & 1) &&
                 (host.state & feature.state) == feature.state;
  return !present && lists(variant.features, feature.name);
}

/// Greater for fewer instruction sets that the host lacks, and then for more that are used.
std::pair<int, int> merit(const Host &host, const Variant &variant) {
  int lacked = 0, used = 0;
  for (const Feature &feature : knownFeatures) {
    lacked += lacks(host, variant, feature);
    used += lists(variant.features, feature.name);
  }
  return {-lacked, used};
}

} // namespace

int64_t vectorBytesOf(const char *features) {
  if (!lists(features, "avx2") || !lists(features, "bmi"))
    return 16;
  return lists(features, "avx512vl") ? 64 : 32;
}

const Variant *chooseVariant(const Model &model, nicolo_error &error) {
  Host host;
  const Variant *best = model.variants;
  for (const Variant &variant : std::span(model.variants, model.variantCount).subspan(1))
    if (merit(host, variant) >= merit(host, *best))
      best = &variant;

  char names[512];
  Message missing(names);
  for (const Feature &feature : knownFeatures)
    if (lacks(host, *best, feature))
      missing << (names[0] ? ", " : "") << feature.name;
  if (!names[0])
    return best;
  describe(error, NICOLO_UNSUPPORTED_CPU)
      << "this CPU lacks instructions that the model was compiled for (" << names
      << "); compile it on this machine, or with an older --cpu";
  return nullptr;
}

const char *nicolo_rt_cpu(const Model *model) {
  nicolo_error ignored;
  const Variant *variant = chooseVariant(*model, ignored);
  return variant ? variant->cpu : nullptr;
}

} // namespace nicolo::rt
