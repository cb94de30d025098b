// Records the steps of observed runs, and sums them by kernel.
#include "tools/Profile.h"

#include "tools/Peaks.h"
#include "tools/Timing.h"

#include "runtime/Abi.h"
#include "llvm/ADT/StringExtras.h"

#include <map>
#include <numeric>

using llvm::ArrayRef;

namespace nicolo {
namespace {

struct Operand {
  int64_t address = 0;
  int64_t elements = 0;
  int64_t width = 0;
  bool isWeight = false;
  std::string type;

  int64_t bytes() const { return elements * width; }
};

Operand tensorOperand(int64_t address, ElementType element, ArrayRef<int64_t> shape) {
  auto extents = llvm::map_range(shape, [](int64_t extent) { return std::to_string(extent); });
  return {address, llvm::product_of(shape), byteWidth(element), false,
          nameOf(element).str() + "[" + llvm::join(extents, ",") + "]"};
}

/// One step, as its site reported it.
struct Event {
  size_t site;
  double start, seconds;
  int64_t heldBytes;
  size_t firstWord;
};

/// Does as little as it can while the model runs, so as to leave the caches alone.
class Recorder {
public:
  explicit Recorder(ArrayRef<Site> sites) : sites(sites) {}

  rt::Observer observer() {
    return {this, [](void *self) { static_cast<Recorder *>(self)->start = now(); },
            [](void *self, int64_t site, const int64_t *words, int64_t heldBytes) {
              static_cast<Recorder *>(self)->record(now(), site, words, heldBytes);
            }};
  }

  void clear() {
    events.clear();
    words.clear();
  }

  /// The words of an event: operations, tasks, and for each operand its element type, rank, address
  /// and extents. The element type of a list is 0.
  ArrayRef<int64_t> wordsOf(const Event &event) const {
    size_t end = &event == &events.back() ? words.size() : (&event + 1)->firstWord;
    return ArrayRef(words).slice(event.firstWord, end - event.firstWord);
  }

  std::vector<Operand> operandsOf(const Event &event) const {
    const Site &site = sites[event.site];
    std::vector<Operand> operands;
    for (ArrayRef<int64_t> rest = wordsOf(event).drop_front(2); !rest.empty();
         rest = rest.drop_front(3 + rest[1])) {
      Operand operand = rest[0]
                            ? tensorOperand(rest[2], ElementType(rest[0]), rest.slice(3, rest[1]))
                            : Operand{.type = "list[" + std::to_string(rest[3]) + "]"};
      operand.isWeight = !site.isCall && site.operands[operands.size()].isWeight;
      operands.push_back(operand);
    }
    return operands;
  }

  std::vector<Event> events;

private:
  void record(double end, size_t number, const int64_t *given, int64_t heldBytes) {
    events.push_back({number, start, end - start, heldBytes, words.size()});
    const Site &site = sites[number];
    auto add = [&](int64_t element, int64_t address, ArrayRef<int64_t> shape) {
      llvm::append_values(words, element, std::ssize(shape), address);
      llvm::append_range(words, shape);
    };
    if (site.isCall) {
      llvm::append_values(words, 0, 1);
      for (int64_t word : ArrayRef(given, site.inputCount + site.resultCount)) {
        const auto *value = std::bit_cast<const nicolo_value *>(word);
        add(value->element_type, std::bit_cast<int64_t>(value->data),
            ArrayRef(value->shape, value->rank));
      }
      return;
    }
    llvm::append_values(words, given[0], given[1]);
    given += 2;
    for (const Site::Operand &operand : site.operands) {
      add(int64_t(operand.element), given[0], ArrayRef(given + 1, operand.rank));
      given += 1 + operand.rank;
    }
  }

  ArrayRef<Site> sites;
  double start = 0;
  std::vector<int64_t> words;
};

class Profiler {
public:
  Profiler(ArrayRef<Site> sites, Profile &profile)
      : recorder(sites), sites(sites), profile(profile) {}

  /// Adds the times of the run that the recorder holds.
  void addRun() {
    std::vector<double> &times = runs.emplace_back();
    for (const Event &event : recorder.events) {
      size_t kernel = kernelOf(event);
      times.resize(std::max(times.size(), kernel + 1));
      times[kernel] += event.seconds;
    }
  }

  /// Takes all but the times from the last run.
  void finish() {
    for (auto [number, kernel] : llvm::enumerate(profile.kernels)) {
      std::vector<double> times;
      for (const std::vector<double> &run : runs)
        times.push_back(number < run.size() ? run[number] : 0);
      kernel.seconds = percentile(times, 50);
    }
    for (const Event &event : recorder.events)
      addStep(event);
    findLiveBytes();
    compareWithPeaks();
  }

  Recorder recorder;

private:
  size_t kernelOf(const Event &event) {
    std::vector<int64_t> key{int64_t(event.site)};
    for (ArrayRef<int64_t> rest = recorder.wordsOf(event).drop_front(2); !rest.empty();
         rest = rest.drop_front(3 + rest[1]))
      llvm::append_range(key, rest.slice(3, rest[1]));
    auto [entry, isNew] = numbers.try_emplace(std::move(key), profile.kernels.size());
    if (isNew) {
      KernelProfile &kernel = profile.kernels.emplace_back();
      kernel.site = &sites[event.site];
      for (auto [number, operand] : llvm::enumerate(recorder.operandsOf(event)))
        (number < kernel.site->inputCount ? kernel.inputs : kernel.results).push_back(operand.type);
    }
    return entry->second;
  }

  void addStep(const Event &event) {
    size_t number = kernelOf(event);
    profile.steps.push_back(
        {number, event.start - recorder.events.front().start, event.seconds, 0, event.heldBytes});
    KernelProfile &kernel = profile.kernels[number];
    int64_t operations = recorder.wordsOf(event)[0];
    kernel.calls += 1;
    kernel.tasks = recorder.wordsOf(event)[1];
    kernel.operations += double(operations);
    for (const Operand &operand : touched(event)) {
      kernel.bytes += double(operand.bytes());
      if (operand.isWeight) {
        kernel.weightBytes += double(operand.bytes());
        weights[operand.address] = operand.bytes();
      }
    }
  }

  /// The operands of a step, with the elements that it reads or writes. A lookup in a table or an
  /// update in place touches only some, and each of those takes an operation.
  std::vector<Operand> touched(const Event &event) const {
    std::vector<Operand> operands = recorder.operandsOf(event);
    if (sites[event.site].isCall)
      return operands;
    Operand result = operands.back();
    auto destination = llvm::find_if(
        operands, [&](const Operand &operand) { return operand.address == result.address; });
    bool isInPlace = destination + 1 != operands.end();
    if (isInPlace)
      operands.erase(destination);
    int64_t most = std::max(recorder.wordsOf(event)[0], isInPlace ? 0 : result.elements);
    for (Operand &operand : operands)
      operand.elements = std::min(operand.elements, most);
    return operands;
  }

  /// A tensor lives from the step that writes its address to the last one that reads it there.
  void findLiveBytes() {
    struct Tensor {
      size_t first, last;
      int64_t bytes;
    };
    std::vector<Tensor> tensors;
    std::map<int64_t, size_t> tenants;
    for (auto [step, event] : llvm::enumerate(recorder.events)) {
      llvm::DenseSet<int64_t> read;
      for (auto [number, operand] : llvm::enumerate(recorder.operandsOf(event))) {
        bool isInput = number < sites[event.site].inputCount;
        if (auto tenant = tenants.find(operand.address); isInput && tenant != tenants.end()) {
          tensors[tenant->second].last = step;
          read.insert(operand.address);
        } else if (!isInput && !read.contains(operand.address)) {
          tenants[operand.address] = tensors.size();
          tensors.push_back({step, step, operand.bytes()});
        }
      }
    }
    std::vector<int64_t> changes(profile.steps.size() + 1);
    for (const Tensor &tensor : tensors) {
      changes[tensor.first] += tensor.bytes;
      changes[tensor.last + 1] -= tensor.bytes;
    }
    int64_t live = 0;
    for (auto [step, change] : llvm::zip(profile.steps, changes))
      step.liveBytes = live += change;
  }

  /// A kernel's tensors come from the cache that holds them, and its weights from the one that
  /// holds all that a run touches.
  void compareWithPeaks() {
    Peaks peaks(profile.threads);
    int64_t held = 0;
    for (const Profile::Step &step : profile.steps)
      held = std::max(held, step.heldBytes);
    profile.operationsPerSecond = peaks.operationsPerSecond();
    profile.cacheBytesPerSecond = peaks.bytesPerSecond(0);
    profile.memoryBytesPerSecond =
        peaks.bytesPerSecond(double(held + llvm::sum_of(llvm::make_second_range(weights))));
    for (KernelProfile &kernel : profile.kernels) {
      double tensorBytes = kernel.bytes - kernel.weightBytes;
      double perCall = tensorBytes / double(std::max<int64_t>(kernel.calls, 1));
      kernel.computeSeconds = kernel.operations / profile.operationsPerSecond;
      // Where f32 has one multiply-add, integers have one for each of them in a word.
      auto isWidened = [](const Site::Operand &x) { return x.element == ElementType::I16; };
      if (kernel.site->kind == "integer product")
        kernel.computeSeconds /= llvm::any_of(kernel.site->operands, isWidened) ? 2 : 4;
      kernel.memorySeconds = (tensorBytes / peaks.bytesPerSecond(perCall)) +
                             (kernel.weightBytes / profile.memoryBytesPerSecond);
    }
  }

  ArrayRef<Site> sites;
  Profile &profile;
  std::map<std::vector<int64_t>, size_t> numbers;
  std::vector<std::vector<double>> runs;
  std::map<int64_t, int64_t> weights; ///< the bytes read at each address
};

} // namespace

Profile measureProfile(LoadedModel &model, const InputFiles &inputs, double seconds) {
  Profile profile;
  profile.threads = model.threads();
  profile.inputs = inputs.describe();
  Profiler profiler(model.sites(), profile);
  model.observe(profiler.recorder.observer());
  auto run = [&] {
    profiler.recorder.clear();
    return timed([&] { inputs.feed(model); });
  };
  repeatFor(seconds / 5, 1, run);
  std::vector<double> times = repeatFor(seconds, 3, [&] {
    double time = run();
    profiler.addRun();
    return time;
  });
  model.observe({});
  profile.runs = times.size();
  profile.seconds = percentile(times, 50);
  profiler.finish();
  return profile;
}

} // namespace nicolo
