"""Compares Nicolo with ONNX Runtime and OpenVINO, and prints the results as Markdown."""

import argparse
import importlib.metadata
import re
import sys
from pathlib import Path

import chart
from arithmetic import peak_rate
from costs import print_costs
from engines import ENGINES, OURS
from models import FURTHER, HELD_OUT, MODELS, SUITE
from results import Report
from sources import export
from timing import measure


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    add = parser.add_argument
    modes = "speed: of a warm run (default); costs: start, memory and size; show: a saved --json"
    add("mode", nargs="?", choices=["speed", "costs", "show"], default="speed", help=modes)
    add("--models", nargs="+", choices=MODELS, metavar="NAME", help=f"of: {', '.join(MODELS)}")
    add("--family", default="", metavar="REGEX", help="only families whose name starts so: dense")
    add("--held-out", action="store_true", help="the models kept out of tuning, not the suite")
    add("--further", action="store_true", help="other architectures at several sizes, instead")
    add("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    add("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2; costs take the last")
    add("--input", default="", metavar="REGEX", help="only inputs whose label starts so: 1x128")
    add("--rounds", type=int, default=3, help="turns that each engine gets (default: 3)")
    add("--seconds", type=float, default=0.15, help="length of a turn (default: 0.15)")
    add("--reuse-peers", action="store_true", help="for tuning: take the peers' latest times")
    add("--json", type=Path, metavar="FILE", help="save the results here")
    add("--chart", type=Path, metavar="FILE", help="draw the families' speed-ups as SVG")
    options = parser.parse_args()
    if options.reuse_peers and (options.json or options.chart):
        parser.error("--json and --chart need all times from one run: leave out --reuse-peers")
    if options.mode == "show" and not options.json:
        parser.error("show needs --json FILE")
    if options.mode == "costs" and (options.json or options.chart):
        parser.error("--json and --chart are for speeds, not for costs")
    return options


def fetch_models(options: argparse.Namespace) -> list[str]:
    names = options.models or (
        FURTHER if options.further else HELD_OUT if options.held_out else SUITE
    )
    chosen = [name for name in names if re.match(options.family, MODELS[name].family, re.I)]
    export(MODELS[name].fetch for name in chosen)
    return chosen


def compare_speeds(options: argparse.Namespace) -> Report:
    names, peak = fetch_models(options), peak_rate()
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    facts = [f"{cpu[1] if cpu else 'CPU'}, {peak / 1e9:.0f} GFLOP/s a core"]
    facts += [f"{e} {importlib.metadata.version(e)}" for e in options.engines if e not in OURS]
    if random := [name for name in names if MODELS[name].weights == "random"]:
        facts.append(f"random weights in {', '.join(random)}")
    if options.reuse_peers:
        facts.append("the peers' times are from earlier runs")
    report = Report("; ".join(facts), peak, options.engines)
    report.print_start()
    for name in names:
        for result in measure(name, options):
            report.results.append(result)
            report.print_result(result)
            if options.json:
                report.save(options.json)
    return report


def show(path: Path) -> Report:
    report = Report.load(path)
    report.print_start()
    for result in report.results:
        report.print_result(result)
    return report


def main() -> None:
    options = parse_options()
    if options.mode == "costs":
        return print_costs(fetch_models(options), options.threads[-1])
    report = show(options.json) if options.mode == "show" else compare_speeds(options)
    report.print_end()
    if options.chart:
        options.chart.write_text(chart.draw(report))
    if any(ours in result.faults for result in report.results for ours in OURS):
        sys.exit("Nicolo failed on the models marked *")


if __name__ == "__main__":
    main()
