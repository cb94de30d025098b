"""Compares Nicolo with the oracle of a real model on all of its inputs."""

from functools import partial

from engines import LOADERS
from harness import session
from workloads import perform


def workloads(model):
    made = [make() for make in [*model.timed.values(), *model.awkward]]
    assert len(made) >= 2
    return made


def check_model(model):
    path = model.fetch()
    engine = partial(session(path).run, None)
    oracle = LOADERS[model.oracle](path, 1)
    for workload in workloads(model):
        error = model.error(perform(engine, workload), perform(oracle, workload))
        assert error <= model.tolerance, f"the outputs are off by {error:.2g}"
