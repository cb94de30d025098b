// `nicolo bench`: measures a model's latency and throughput.
#include "tools/Commands.h"
#include "tools/InputFiles.h"
#include "tools/Text.h"
#include "tools/Timing.h"

#include "llvm/Support/FormatVariadic.h"

namespace json = llvm::json;

namespace nicolo {

void BenchCommand::execute() const {
  double start = now();
  LoadedModel loaded = blaming(model, [&] { return LoadedModel(model, options, threads); });
  double loading = now() - start;
  InputFiles files(inputs, loaded, &sizes);
  blaming(model, [&] {
    auto run = [&] { return timed([&] { files.feed(loaded); }); };
    double first = run();
    repeatFor(runs ? 0 : seconds / 10, 2, run);
    std::vector<double> times = runs ? repeatFor(0, runs, run) : repeatFor(seconds, 5, run);
    double mean = llvm::sum_of(times) / double(times.size());
    const std::pair<const char *, double> latencies[] = {
        {"min", percentile(times, 0)},   {"p50", percentile(times, 50)},
        {"p90", percentile(times, 90)},  {"p99", percentile(times, 99)},
        {"max", percentile(times, 100)}, {"mean", mean}};

    json::Object latency;
    std::vector<std::string> parts;
    for (auto [name, time] : latencies) {
      latency[name] = time;
      parts.push_back(name + (" " + formatSeconds(time)));
    }
    if (asJson)
      return printJson(json::Object{{"inputs", jsonText(files.describe())},
                                    {"cpu", jsonText(loaded.cpu())},
                                    {"threads", loaded.threads()},
                                    {"load_seconds", loading},
                                    {"first_run_seconds", first},
                                    {"runs", times.size()},
                                    {"latency_seconds", std::move(latency)},
                                    {"runs_per_second", 1 / mean}});
    Table table("ll");
    table.add({"inputs", files.describe()});
    if (!loaded.cpu().empty())
      table.add({"cpu", loaded.cpu().str()});
    table.add({"threads", std::to_string(loaded.threads())});
    table.add({"start", formatSeconds(loading) + " to load, " + formatSeconds(first) +
                            " for the first run"});
    table.add({"latency", llvm::join(parts, ", ")});
    table.add({"throughput",
               llvm::formatv("{0:f1} runs a second, over {1} runs", 1 / mean, times.size())});
    table.print(llvm::outs());
  });
}

} // namespace nicolo
