// Links LinkedModel.cpp, and uses the library as a loader and as a C program would.
#include "driver/Link.h"

#include "core/Error.h"
#include "core/Types.h"
#include "driver/Machine.h"
#include "driver/OutputFile.h"
#include "driver/TemporaryFolder.h"

#include "nicolo.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/Support/MemoryBuffer.h"

#include <dlfcn.h>
#include <filesystem>
#include <gtest/gtest.h>

namespace nicolo {
namespace {

constexpr float logOfTwo = 0.69314718F;

constexpr const char *client = R"(
#include "my-net.h"
#include <stdio.h>
int main(void) {
  float x[] = {1, 2, 3};
  int64_t length = 3, at = 64;
  nicolo_value inputs[my_net_input_count] = {{NICOLO_TENSOR, NICOLO_FLOAT32, 1, &length, x},
                                             {NICOLO_TENSOR, NICOLO_INT64, 0, NULL, &at}};
  nicolo_context *context;
  nicolo_value *y;
  nicolo_error error;
  if (my_net_create_context(NULL, &context, &error) ||
      my_net_run(context, inputs, 2, &y, 1, NULL, &error))
    return printf("%d %s", error.status, error.message) < 0;
  printf("%s %g", my_net_describe()->graph_name, (double)((float *)y->data)[2]);
  my_net_destroy_context(context);
  my_net_release_output(y);
  return 0;
})";

std::string contents(const std::string &path) {
  return llvm::MemoryBuffer::getFile(path).get()->getBuffer().str();
}

class Link : public testing::Test {
protected:
  Link() {
    context.loadDialect<core::CoreDialect>();
    auto f32 = core::TensorType::getUnranked(&context, ElementType::F32);
    auto i64 = core::TensorType::getUnranked(&context, ElementType::I64);
    using Shape = std::vector<Signature::Dimension>;
    job.signature.inputs = {{"x */ #error /* ?\?/\n\\", f32, Shape{{std::nullopt, "n*/"}}},
                            {"at", i64, Shape{}}};
    job.signature.outputs = {{"y", f32, std::nullopt}};
    auto map = core::MapType::get(&context, ElementType::String, f32);
    job.signature.overridable = {{"w", core::SequenceType::get(&context, map), Shape{{3, ""}}}};
    job.signature.graphName = "graph";
    job.signature.modelVersion = 7;
    job.signature.metadata = {{"key", "value"}};
    job.output = path("libmy-net.so");
    placeWeightAt(64);
    target("", "");
  }

  std::string path(llvm::StringRef name) const { return folder.pathOf(name); }

  void target(llvm::StringRef triple, llvm::StringRef cpu) {
    MachineSpec machine = resolveMachine(triple, cpu);
    job.triple = machine.triple;
    job.variants = {{machine.cpu, machine.features, "nicolo_model_main"}};
    job.objects = {contents(job.triple.starts_with("x86_64") ? MODEL_x86_64 : MODEL_aarch64)};
  }

  void placeWeightAt(uint64_t offset) {
    job.weights = {{offset, {reinterpret_cast<const char *>(&logOfTwo), 4}, [this] { ++written; }}};
    job.weightBytes = offset + 4;
  }

  /// The output of a shell command, run in the folder.
  std::string shell(const std::string &command) {
    int status = std::system(("cd '" + path("") + "' && (" + command + ") >log 2>&1").c_str());
    EXPECT_EQ(status, 0) << command << "\n" << contents(path("log"));
    return contents(path("log"));
  }

  std::string runClient(const std::string &emulator) {
    linkLibrary(job);
    writeFile(path("client.c"), client);
    return shell(C_COMPILER " --target=" + job.triple +
                 " -fuse-ld=lld -std=c99 -Wall -Wextra -pedantic -Werror client.c -L. -lmy-net "
                 "-Wl,-rpath,. && " +
                 emulator + " ./a.out");
  }

  /// Loads the library, runs it on two threads, and unloads it.
  std::vector<float> run(std::vector<float> x, int64_t at) {
    void *library = dlopen(job.output.c_str(), RTLD_NOW);
    if (!library)
      throw Error(dlerror());
    auto &model = *static_cast<const nicolo_model *>(dlsym(library, NICOLO_MODEL_SYMBOL));
    nicolo_context_options options{sizeof options, 2, {}, {}};
    nicolo_context *running = nullptr;
    int64_t length = std::ssize(x);
    nicolo_value inputs[] = {{NICOLO_TENSOR, NICOLO_FLOAT32, 1, &length, x.data()},
                             {NICOLO_TENSOR, NICOLO_INT64, 0, nullptr, &at}};
    nicolo_value *y = nullptr;
    nicolo_error error;
    if (model.create(&options, &running, &error) ||
        model.run(running, inputs, 2, &y, 1, nullptr, &error))
      throw Error(error.message);
    std::copy_n(static_cast<float *>(y->data), length, x.begin());
    model.release(y);
    model.destroy(running);
    dlclose(library);
    return x;
  }

  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  TemporaryFolder folder;
  LinkJob job;
  int written = 0;
};

TEST_F(Link, DescribesTheModel) {
  linkLibrary(job);
  void *library = dlopen(job.output.c_str(), RTLD_NOW);
  ASSERT_TRUE(library) << dlerror();
  auto &model = *static_cast<const nicolo_model *>(dlsym(library, NICOLO_MODEL_SYMBOL));
  ASSERT_EQ(model.input_count, 2);
  EXPECT_EQ(model.inputs[0].name, job.signature.inputs[0].name);
  EXPECT_EQ(model.inputs[0].type->dims[0].size, -1);
  EXPECT_STREQ(model.inputs[0].type->dims[0].name, "n*/");
  EXPECT_EQ(model.inputs[1].type->rank, 0);
  EXPECT_EQ(model.outputs[0].type->rank, -1);
  const nicolo_type &map = *model.frozen[0].type->inner;
  EXPECT_EQ(map.kind, NICOLO_MAP);
  EXPECT_EQ(map.element_type, NICOLO_STRING);
  EXPECT_EQ(map.inner->dims[0].size, 3);
  EXPECT_EQ(model.version, 7);
  EXPECT_STREQ(model.properties[0].value, "value");
  EXPECT_EQ(model.target, job.triple);
  dlclose(library);
}

TEST_F(Link, ServesACProgram) { EXPECT_EQ(runClient(""), "graph 6"); }

TEST_F(Link, CrossLinksForArm) {
  target("aarch64-linux-gnu", "");
  EXPECT_EQ(runClient("qemu-aarch64 -L /usr/aarch64-linux-gnu"), "graph 6");
  EXPECT_LT(contents(job.output).size(), 150'000);
  target("aarch64-linux-gnu", "neoverse-v1");
  EXPECT_TRUE(runClient("qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu")
                  .starts_with("5 this CPU lacks"));
}

TEST_F(Link, RefusesACpuThatLacksItsInstructions) {
  target("x86_64-linux-gnu", "x86-64-v3");
  std::string output = runClient("qemu-x86_64 -cpu Nehalem");
  EXPECT_TRUE(output.starts_with("5 this CPU lacks")) << output;
  EXPECT_NE(output.find("avx2"), std::string::npos);
  target("x86_64-linux-gnu", "x86-64-v2");
  EXPECT_EQ(runClient("qemu-x86_64 -cpu Nehalem"), "graph 6");
}

TEST_F(Link, RefusesUnknownMachines) {
  EXPECT_THROW(resolveMachine("riscv64-linux-gnu", ""), Error);
  EXPECT_THROW(resolveMachine("x86_64-linux-gnu", "i386"), Error);
  EXPECT_THROW(resolveMachine("aarch64-linux-gnu", "znver4"), Error);
}

TEST_F(Link, IsSmallSelfContainedAndRepeatable) {
  linkLibrary(job);
  EXPECT_EQ(written, 1);
  EXPECT_EQ(shell("ls"), "libmy-net.so\nlog\nmy-net.h\n");
  std::string bytes = contents(job.output);
  EXPECT_LT(bytes.size(), 150'000);
  EXPECT_EQ(shell("readelf -d libmy-net.so | grep NEEDED | grep -o 'lib..so.6'"),
            "libc.so.6\nlibm.so.6\n");
  EXPECT_LE(std::stoi(shell("nm -D libmy-net.so | grep -oP 'GLIBC_2.\\K\\d+' | sort -rn")), 28);
  linkLibrary(job);
  EXPECT_TRUE(contents(job.output) == bytes);
}

TEST_F(Link, SurvivesStrip) {
  for (uint64_t at : {64, 5 << 20})
    for (std::string strip : {"strip", "llvm-strip-22"}) {
      placeWeightAt(at);
      linkLibrary(job);
      EXPECT_EQ(shell(strip + " libmy-net.so"), "");
      EXPECT_EQ(run({1, 2}, at), (std::vector<float>{2, 4}));
    }
}

TEST_F(Link, ReachesWeightsPastFourGibibytes) {
  constexpr int64_t at = int64_t{9} << 29;
  placeWeightAt(at);
  linkLibrary(job);
  EXPECT_EQ(run({1, 2}, at), (std::vector<float>{2, 4}));
  EXPECT_EQ(run({1, 2}, at + 64), (std::vector<float>{1, 2}));
}

TEST_F(Link, KeepsHugeWeightsOutOfAnArchive) {
  constexpr int64_t at = int64_t{9} << 29;
  placeWeightAt(at);
  job.output = path("libmy-net.a");
  EXPECT_THROW(linkLibrary(job), Error);
  job.weightFile = path("weights");
  linkLibrary(job);
  EXPECT_LT(contents(job.output).size(), 300'000);
  job.output = path("libmy-net.so");
  linkLibrary(job);
  EXPECT_EQ(run({1, 2}, at), (std::vector<float>{2, 4}));
}

TEST_F(Link, UnloadsCleanly) {
  linkLibrary(job);
  auto threads = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  };
  int64_t before = threads();
  for (int i = 0; i < 200; ++i)
    ASSERT_EQ(run({1, 2}, 64)[1], 4);
  EXPECT_EXIT(_exit(0), testing::ExitedWithCode(0), ""); // forks, which would run stale handlers
  EXPECT_LE(threads(), before + 1);                      // a joined thread may linger in /proc
}

TEST_F(Link, RoundsToHalfPrecisionWithoutTheInstruction) {
  linkLibrary(job);
  std::vector<float> x;
  for (uint32_t high = 0; high < 1U << 20; ++high)
    x.push_back(std::bit_cast<float>(high << 12 | (high % 3 == 0)));
  for (auto [given, result] : llvm::zip(x, run(x, 0))) {
    llvm::APFloat half(given);
    bool inexact = false;
    half.convert(llvm::APFloat::IEEEhalf(), llvm::RoundingMode::NearestTiesToEven, &inexact);
    ASSERT_TRUE(half.isNaN() ? std::isnan(result) : result == half.convertToFloat()) << given;
  }
}

TEST_F(Link, TakesAnOddFileName) {
  job.output = path("lib100% é.so");
  linkLibrary(job);
  EXPECT_EQ(run({1}, 64)[0], 2);
  EXPECT_NE(contents(path("100% é.h")).find(" model_100_____run("), std::string::npos);
}

TEST_F(Link, AFailureLeavesTheOldFiles) {
  linkLibrary(job);
  job.objects.clear();
  EXPECT_THROW(linkLibrary(job), Error);
  EXPECT_EQ(shell("ls"), "libmy-net.so\nlog\nmy-net.h\n");
  EXPECT_EQ(run({1}, 64)[0], 2);
}

} // namespace
} // namespace nicolo
