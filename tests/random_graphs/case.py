"""One model with its feeds and options: how it is run, judged, shrunk and saved."""

import multiprocessing
import resource
import signal
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx

import nicolo
from harness import session
from machines import can_run

from .generator import generate
from .oracle import by_reference
from .values import FEEDS, make_model, tensors

CPU_SECONDS = 30
UNDERFLOW_ERROR = 1e-30
LEVELS = "x86-64", "x86-64-v2", "x86-64-v3"
MACHINES = [(), (), (), ("--tiling", "neon"), ("--tiling", "zen4")]
MACHINES += [("--cpu", level) for level in LEVELS]
PORTABLE = ("--provider", "portable")


def allow_cpu_time(seconds=20 * CPU_SECONDS):
    """SIGPROF ends this process once it has used so much more."""
    signal.setitimer(signal.ITIMER_PROF, seconds)


def isolated(function):
    """Calls a function that returns text in a child process, which may crash or spin."""

    def child():
        allow_cpu_time()
        sender.send(function())

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        return f"crash: {ending(process.exitcode)}"
    finally:
        process.join()


def ending(status):
    return signal.Signals(-status).name if status < 0 else f"exit status {status}"


@np.errstate(all="ignore")
def describe_difference(actual, expected, bound, dtype):
    """How `actual` lies outside `expected` plus or minus `bound`, rounded to `dtype`, or None."""
    if not isinstance(expected, np.ndarray):
        if type(actual) is not type(expected) or len(tensors(actual)) != len(tensors(expected)):
            return f"{len(tensors(actual))} tensors, not {len(tensors(expected))}"
        bounds = [None] * len(tensors(expected)) if bound is None else tensors(bound)
        groups = zip(tensors(actual), tensors(expected), bounds, strict=True)
        return next(filter(None, (describe_difference(*group, dtype) for group in groups)), None)
    if (actual.dtype, actual.shape) != (dtype, expected.shape):
        return f"{actual.dtype}{actual.shape}, not {dtype}{expected.shape}"
    if dtype.kind == "f":
        bound = np.zeros_like(expected) if bound is None else np.asarray(bound + UNDERFLOW_ERROR)
        low, high = (np.asarray(end, dtype) for end in (expected - bound, expected + bound))
        same = ((low <= actual) & (actual <= high)) | (np.isnan(actual) & np.isnan(expected))
    else:
        same = actual == expected
    same = np.asarray(same)
    if same.all():
        return None
    at = np.unravel_index(np.argmin(same), same.shape)
    return (
        f"{np.sum(~same)} of {expected.shape} differ; at {list(map(int, at))} it is {actual[at]}, "
        f"not {expected[at]} within {0 if bound is None else bound[at]:.2g}"
    )


@dataclass(frozen=True)
class Case:
    opset: int
    nodes: tuple
    outputs: tuple
    options: tuple
    threads: int
    compiler: Path
    feeds: tuple = tuple(range(FEEDS))
    cuts: frozenset = frozenset()  # values that are fed, in place of being computed
    keeps_dead: bool = True

    @classmethod
    def for_seed(cls, seed, compiler):
        """The default compile at some CPU level, and for some seeds the portable one too."""
        g, outputs = generate(seed)
        cpu = g.one_of(*MACHINES)
        first = cls(g.opset, tuple(g.nodes), tuple(outputs), cpu, g.one_of(1, 1, 2, 3), compiler)
        return [first] + [replace(first, options=PORTABLE)] * g.chance(0.2)

    @property
    def is_runnable(self):
        return self.options[:1] != ("--cpu",) or can_run(self.options[1])

    def parts(self):
        """The nodes that remain, and the values that they do not compute."""
        nodes, needed = [], dict.fromkeys(self.outputs)
        for node in reversed(self.nodes):
            if self.keeps_dead or any(v.node is node and v not in self.cuts for v in needed):
                nodes.insert(0, node)
                needed |= dict.fromkeys(node.inputs)
        return nodes, [value for value in needed if value.node not in nodes]

    def model(self):
        nodes, sources = self.parts()

        def declared(value):
            if value.wrapper:
                return value.info([None] * value.rank)
            extents = enumerate(value.shape)
            varying = [f"{value.name}_{n}" if len(set(own)) > 1 else own[0] for n, own in extents]
            return value.info(value.declared or varying)

        inputs = [declared(value) for value in sources if not value.constant]
        outputs = [value.info() for value in self.outputs]
        constants = [value for value in sources if value.constant]
        return make_model([node.proto for node in nodes], inputs, outputs, constants, self.opset)

    def feed(self, number):
        return {v.name: v.get_declared_item(number) for v in self.parts()[1] if not v.constant}

    def compare(self, run):
        for feed in self.feeds:
            try:
                results = run(self.feed(feed))
            except nicolo.Error as error:
                return f"run failed: feed {feed}: {error}"
            for value, actual in zip(self.outputs, results, strict=True):
                expected = value.expectations[feed]
                bound = None if expected.is_exact and not expected.may_be_folded else expected.bound
                if found := describe_difference(actual, expected.item, bound, value.dtype):
                    return f"wrong result: feed {feed}, {value.name}: {found}"
        return None

    def fault(self, call=isolated):
        """What is wrong, as "kind: details", or None. `call` runs the library."""

        def run_library():
            engine = session(library, self.threads)
            return self.compare(lambda feed: engine.run(None, feed))

        with tempfile.TemporaryDirectory() as folder:
            source, library = Path(folder, "model.onnx"), Path(folder, "libmodel.so")
            onnx.save(self.model(), source)
            words = [self.compiler, "compile", source, "-o", library, "--guard", *self.options]
            with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as compiler:
                resource.prlimit(compiler.pid, resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)
                messages = compiler.stderr.read()
            if compiler.returncode != 0:
                return f"compile ended with {ending(compiler.returncode)}: {messages[:400]}"
            return call(run_library)

    def opinions(self):
        """How each of the three engines differs from the expected values."""

        def run_reference():
            try:
                return self.compare(by_reference(self.model()))
            except Exception as error:  # it raises whatever NumPy does
                return f"cannot run it: {error!r:.200}"

        default = () if self.options == PORTABLE else self.options
        verdicts = {
            "default": replace(self, options=default).fault(),
            "portable": replace(self, options=PORTABLE).fault(),
            "onnx.reference": isolated(run_reference),
        }
        return "\n".join(
            f"{name}: {verdict or 'as expected'}" for name, verdict in verdicts.items()
        )

    def shrink(self, fault):
        """The smallest case found that fails in the same way, and its fault."""
        best = self

        def attempt(**changes):
            nonlocal best, fault
            found = (smaller := replace(best, **changes)).fault()
            if same := bool(found) and found.split(":")[0] == fault.split(":")[0]:
                best, fault = smaller, found
            return same

        if not attempt(keeps_dead=False):
            return best, fault
        while (half := len(best.outputs) // 2) and (
            attempt(outputs=best.outputs[:half]) or attempt(outputs=best.outputs[half:])
        ):
            pass
        while len(best.outputs) == 1 and any(
            attempt(outputs=(value,)) for value in best.outputs[0].node.inputs if value.node
        ):
            pass
        for value in dict.fromkeys(v for node in reversed(self.nodes) for v in node.inputs):
            # Feeding an f16 value would round it.
            if value.node in best.parts()[0] and value not in best.outputs and not value.is_half:
                attempt(cuts=best.cuts | {value})
        any(attempt(feeds=(feed,)) for feed in best.feeds)
        return best, fault

    def save(self, folder):
        """In the layout of tests/cases, with the text of the model beside it."""
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(model := self.model(), folder / "model.onnx")
        for number, feed in enumerate(self.feeds):
            (data := folder / f"test_data_set_{number}").mkdir(exist_ok=True)
            inputs = [value for value in self.parts()[1] if not value.constant]
            for role, values in [("input", inputs), ("output", self.outputs)]:
                for position, value in enumerate(values):
                    proto = value.proto(feed).SerializeToString()
                    (data / f"{role}_{position}.pb").write_bytes(proto)
        (folder / "model.onnxtxt").write_text(onnx.printer.to_text(model))

    def __str__(self):
        lines = [line[:300] for line in onnx.printer.to_text(self.model().graph).splitlines()]
        given = self.feed(self.feeds[0])
        shapes = {
            name: [array.tolist() if array.size < 9 else array.shape for array in tensors(item)]
            for name, item in given.items()
        }
        setting = f"opset {self.opset}, {self.threads} threads, {' '.join(self.options)}"
        return "\n".join([*lines, f"{setting}; fed {shapes}"])
