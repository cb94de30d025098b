// The forms in which a profile is written.
#include "tools/ProfileReport.h"

#include "driver/Embedded.h"
#include "tools/Text.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using llvm::formatv;
namespace json = llvm::json;

namespace nicolo {
namespace {

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }
std::string percent(double part, double whole) { return formatv("{0:P0}", ratio(part, whole)); }
std::string microseconds(double seconds) { return formatv("{0:f1}", seconds * 1e6); }
std::string billions(double amount, double seconds) {
  return formatv("{0:f1}", ratio(amount, seconds) / 1e9);
}

/// The first and last nodes of a long list.
std::string abridged(llvm::ArrayRef<std::string> nodes) {
  if (nodes.size() <= 3)
    return llvm::join(nodes, " + ");
  return formatv("{0} + {1} more + {2}", nodes.front(), nodes.size() - 2, nodes.back());
}

std::string shapesOf(const KernelProfile &kernel) {
  return llvm::join(kernel.inputs, " ") + " -> " + llvm::join(kernel.results, " ");
}

struct Total {
  int64_t calls = 0;
  double seconds = 0, idealSeconds = 0, operations = 0, bytes = 0;

  void add(const KernelProfile &kernel) {
    calls += kernel.calls;
    seconds += kernel.seconds;
    idealSeconds += kernel.idealSeconds();
    operations += kernel.operations;
    bytes += kernel.bytes;
  }

  /// The columns that both tables have.
  std::vector<std::string> cells(double wholeSeconds) const {
    return {microseconds(seconds),
            formatv("{0:P1}", ratio(seconds, wholeSeconds)),
            microseconds(seconds - idealSeconds),
            billions(operations, seconds),
            billions(bytes, seconds),
            percent(idealSeconds, seconds)};
  }
};

std::vector<std::string> heading() {
  return {"us", "of run", "lost us", "GFLOP/s", "GB/s", "peak"};
}

void printKernels(llvm::raw_ostream &os, const Profile &profile, llvm::StringRef order,
                  size_t top) {
  auto kernels = llvm::to_vector(llvm::make_pointer_range(profile.kernels));
  if (order != "run")
    std::ranges::sort(kernels, std::greater(), [&](const KernelProfile *kernel) {
      return order == "time" ? kernel->seconds : kernel->loss();
    });
  Table table("rrrrrrlrrll");
  std::vector<std::string> row = heading();
  llvm::append_values(row, "of", "step", "tasks", "kind", "shapes; nodes");
  table.add(row);
  for (const KernelProfile *kernel : llvm::ArrayRef(kernels).take_front(top ? top : SIZE_MAX)) {
    Total total;
    total.add(*kernel);
    row = total.cells(profile.seconds);
    llvm::append_values(
        row, kernel->isComputeBound() ? "compute" : "memory",
        std::to_string(kernel - profile.kernels.data()), std::to_string(kernel->tasks),
        kernel->site->kind + (kernel->calls == 1 ? "" : " x" + std::to_string(kernel->calls)),
        shapesOf(*kernel) + "; " + abridged(kernel->site->nodes));
    table.add(row);
  }
  table.print(os);
  if (top && top < kernels.size())
    os << "and " << kernels.size() - top << " more; --top 0 lists all\n";
}

void printTotals(llvm::raw_ostream &os, const Profile &profile) {
  llvm::MapVector<llvm::StringRef, Total> kinds;
  Total all;
  for (const KernelProfile &kernel : profile.kernels) {
    kinds[kernel.site->kind].add(kernel);
    all.add(kernel);
  }
  auto totals = kinds.takeVector();
  std::ranges::sort(totals, std::greater(), [](auto &kind) { return kind.second.seconds; });
  totals.emplace_back("all kernels", all);
  Table table("rrrrrrrl");
  std::vector<std::string> row = heading();
  llvm::append_values(row, "calls", "kind");
  table.add(row);
  for (const auto &[kind, total] : totals) {
    row = total.cells(profile.seconds);
    llvm::append_values(row, std::to_string(total.calls), kind.str());
    table.add(row);
  }
  table.print(os);
}

json::Object describe(const KernelProfile &kernel) {
  return json::Object{{"kind", kernel.site->kind},
                      {"symbol", kernel.site->symbol},
                      {"nodes", jsonTexts(kernel.site->nodes)},
                      {"inputs", kernel.inputs},
                      {"results", kernel.results},
                      {"calls", kernel.calls},
                      {"tasks", kernel.tasks},
                      {"operations", kernel.operations},
                      {"bytes", kernel.bytes},
                      {"weight_bytes", kernel.weightBytes},
                      {"seconds", kernel.seconds},
                      {"ideal_seconds", kernel.idealSeconds()},
                      {"bound", kernel.isComputeBound() ? "compute" : "memory"}};
}

} // namespace

void printProfile(llvm::raw_ostream &os, const Profile &profile, llvm::StringRef order,
                  size_t top) {
  printKernels(os, profile, order, top);
  printTotals(os << "\n", profile);
  os << "\ninputs: " << printable(profile.inputs)
     << formatv("\n{0} a run: the median of {1}, on {2} thread{3}\n",
                formatSeconds(profile.seconds), profile.runs, profile.threads,
                profile.threads == 1 ? "" : "s")
     << formatv("peaks: {0}, {1} from the cache, {2} over all of the model's data\n",
                formatAmount(profile.operationsPerSecond, "FLOP/s"),
                formatAmount(profile.cacheBytesPerSecond, "B/s"),
                formatAmount(profile.memoryBytesPerSecond, "B/s"));
}

json::Value profileAsJson(const Profile &profile) {
  json::Array kernels, steps;
  for (const KernelProfile &kernel : profile.kernels)
    kernels.push_back(describe(kernel));
  for (const Profile::Step &step : profile.steps)
    steps.push_back(json::Object{{"kernel", step.kernel},
                                 {"start", step.start},
                                 {"seconds", step.seconds},
                                 {"live_bytes", step.liveBytes},
                                 {"held_bytes", step.heldBytes}});
  return json::Object{{"model", jsonText(profile.model)},
                      {"inputs", jsonText(profile.inputs)},
                      {"threads", profile.threads},
                      {"runs", profile.runs},
                      {"seconds", profile.seconds},
                      {"peaks", json::Object{{"operations", profile.operationsPerSecond},
                                             {"cache_bytes", profile.cacheBytesPerSecond},
                                             {"memory_bytes", profile.memoryBytesPerSecond}}},
                      {"kernels", std::move(kernels)},
                      {"steps", std::move(steps)}};
}

json::Value profileAsTrace(const Profile &profile) {
  json::Array events;
  auto add = [&](const char *phase, llvm::StringRef name, double start, json::Object arguments) {
    events.push_back(json::Object{{"ph", phase},
                                  {"name", jsonText(name)},
                                  {"pid", 1},
                                  {"tid", 1},
                                  {"ts", start * 1e6},
                                  {"args", std::move(arguments)}});
    return events.back().getAsObject();
  };
  add("M", "process_name", 0, json::Object{{"name", jsonText(profile.model)}});
  for (const Profile::Step &step : profile.steps) {
    const KernelProfile &kernel = profile.kernels[step.kernel];
    const Site &site = *kernel.site;
    json::Object &slice = *add("X", site.nodes.empty() ? site.kind : abridged(site.nodes),
                               step.start, describe(kernel));
    slice["cat"] = site.kind;
    slice["dur"] = step.seconds * 1e6;
    add("C", "bytes", step.start, json::Object{{"live", step.liveBytes}, {"held", step.heldBytes}});
  }
  return json::Object{{"traceEvents", std::move(events)}};
}

std::string profileAsPage(const Profile &profile) {
  auto [before, after] = embeddedProfilePage().split("@PROFILE@");
  std::string page = before.str();
  // Only a '<' could end the script element that holds the data.
  for (char c : formatv("{0}", profileAsJson(profile)).str())
    page += c == '<' ? "\\u003c" : std::string(1, c);
  return page + after.str();
}

} // namespace nicolo
