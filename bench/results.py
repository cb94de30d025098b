"""The benchmark's results: their means, their Markdown tables and their JSON file."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from engines import OURS

OVERALL = "All families"


@dataclass(frozen=True)
class Result:
    family: str
    model: str
    label: str
    threads: int
    seconds: dict[str, float]
    """By engine, without those that could not run the model."""
    faults: dict[str, str]
    """Why an engine has no time, or by how much its outputs are off."""
    operations: int | None
    memory: int | None = None
    """The bytes that Nicolo's process holds for the runs, inputs and outputs included."""

    def speedup(self, ours: str = "nicolo") -> float | None:
        """Nicolo's speed over that of the faster peer, even one whose outputs are off."""
        peers = [seconds for engine, seconds in self.seconds.items() if engine not in OURS]
        right = ours in self.seconds and ours not in self.faults
        return min(peers) / self.seconds[ours] if peers and right else None


@dataclass(frozen=True)
class Report:
    machine: str
    peak: float
    """One core's floating-point operations a second."""
    engines: list[str]
    results: list[Result] = field(default_factory=list)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Report":
        fields = json.loads(path.read_text())
        return Report(**fields | {"results": [Result(**row) for row in fields["results"]]})

    def means(self, ours: str = "nicolo") -> dict[str, dict[int, float]]:
        """Geometric means by threads: of a model's inputs, of a family's models, of families."""
        ratios: dict[str, dict[int, dict[str, list[float]]]] = {}
        for result in self.results:
            if speedup := result.speedup(ours):
                models = ratios.setdefault(result.family, {}).setdefault(result.threads, {})
                models.setdefault(result.model, []).append(speedup)
        mean = statistics.geometric_mean
        rows = {
            family: {threads: mean(map(mean, models.values())) for threads, models in row.items()}
            for family, row in ratios.items()
        }
        counts = sorted({threads for row in rows.values() for threads in row})
        overall = {t: mean(row[t] for row in rows.values() if t in row) for t in counts}
        return rows | {OVERALL: overall}

    def print_start(self) -> None:
        print(self.machine)
        times = [f"{engine}, ms" for engine in self.engines]
        print_head(["Model", "Input", "Threads", *times, "Speed-up", "Share of peak", "Memory, MB"])

    def print_result(self, result: Result) -> None:
        cells = [result.model, result.label, result.threads]
        for engine in self.engines:
            time = f"{result.seconds[engine] * 1e3:.4g}" if engine in result.seconds else "none"
            cells.append(time + "*" * (engine in result.faults))
        cells.append(times_as_fast(result.speedup()))
        ours, work = result.seconds.get("nicolo"), result.operations
        cells.append(f"{work / ours / self.peak / result.threads:.0%}" if ours and work else "")
        cells.append("" if result.memory is None else f"{max(result.memory, 0) / 1e6:.0f}")
        print_row(cells)

    def print_end(self) -> None:
        faults = {(r.model, engine): why for r in self.results for engine, why in r.faults.items()}
        for (model, engine), why in faults.items():
            print(f"\n\\* {model} on {engine}: {why}")
        for ours in OURS:
            rows = self.means(ours)
            if counts := list(rows[OVERALL]):
                print_head([ours, *(f"Speed-up, threads = {threads}" for threads in counts)])
                for family, row in rows.items():
                    print_row([family, *(times_as_fast(row.get(threads)) for threads in counts)])


def times_as_fast(ratio: float | None) -> str:
    return f"{ratio:.2f}x" if ratio else ""


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(titles: list[str]) -> None:
    print()
    print_row(titles)
    print_row("---" for _ in titles)
