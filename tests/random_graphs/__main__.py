"""Runs a campaign of random graphs. The exit status is 1 if any of them disagrees."""

import argparse
import functools
import multiprocessing
import sys
from pathlib import Path

from harness import COMMAND

from .case import Case, allow_cpu_time, isolated


def skim(seed, end, skipped, compiler):
    """Counts `seed` up to the first that fails, in one process, which is cheap until one does."""
    while seed.value < end:
        allow_cpu_time()
        cases = Case.for_seed(seed.value, compiler)
        for case in cases:
            if case.is_runnable and (fault := case.fault(lambda run: run())):
                return fault
        skipped.value += not cases[0].is_runnable
        seed.value += 1
    return None


def examine(seed, arguments):
    for case in Case.for_seed(seed, arguments.compiler):
        if case.is_runnable and (fault := case.fault()):
            if not arguments.no_shrink:
                case, fault = case.shrink(fault)
            case.save(arguments.output / f"seed_{seed}")
            return fault if arguments.no_shrink else f"{fault}\n{case}\n{case.opinions()}"
    return None


def main():
    parser = argparse.ArgumentParser(prog="./dev random", description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=1)
    parser.add_argument("--output", type=Path, default=Path("build/random"), help="for failures")
    parser.add_argument("--compiler", type=Path, default=COMMAND, help="another build of nicolo")
    parser.add_argument("--no-shrink", action="store_true")
    parser.add_argument("--stop", action="store_true", help="at the first failure")
    arguments = parser.parse_args()
    seed, end = multiprocessing.RawValue("q", arguments.first), arguments.first + arguments.count
    failed, skipped = 0, multiprocessing.RawValue("q", 0)
    while fault := isolated(functools.partial(skim, seed, end, skipped, arguments.compiler)):
        report = isolated(functools.partial(examine, seed.value, arguments))
        print(f"seed {seed.value}: {report or f'only the first time, {fault}'}", flush=True)
        failed += 1
        seed.value += 1
        if arguments.stop:
            break
    print(f"{seed.value - arguments.first - failed - skipped.value} graphs agree, {failed} do not")
    if skipped.value:
        print(f"{skipped.value} graphs are skipped: the host cannot run their CPU level")
    return int(failed > 0)


sys.exit(main())
