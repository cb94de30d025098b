"""Models of one node, whose signature follows from the inputs that they are tried with."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import nicolo
from harness import check, session


def integers(dtype, *shape, low=None, high=None, seed=0):
    """Random values from `low` to `high`, both included, and by default the type's whole range."""
    low = np.iinfo(dtype).min if low is None else low
    high = np.iinfo(dtype).max if high is None else high
    generator = np.random.default_rng([seed, *shape])
    return np.asarray(generator.integers(low, high, shape, dtype, endpoint=True))


def node_model(op, cases, outputs=1, open_shapes=False, version=24, output_type=None, **attributes):
    """Returns the model and its feeds. `op` may be "domain::name".

    A case lists the node's inputs, with None for one that is left out. An input that is the same
    in several cases becomes a weight, and a dimension that differs is dynamic. With `open_shapes`
    there are no weights and all dimensions are dynamic. `outputs` is a count or a list of names.
    """
    domain, _, name = op.rpartition("::")
    names, inputs, weights, feeds = [], [], [], [{} for _ in cases]
    for position, given in enumerate(zip(*cases, strict=True)):
        names.append("" if given[0] is None else f"x{position}")
        if given[0] is None:
            continue
        first, *others = arrays = [np.asarray(array) for array in given]
        if others and not open_shapes and all(np.array_equal(first, other) for other in others):
            weights.append(numpy_helper.from_array(first, names[-1]))
            continue
        shape = [
            None if open_shapes or len(set(extents)) > 1 else extents[0]
            for extents in zip(*(array.shape for array in arrays), strict=True)
        ]
        element = helper.np_dtype_to_tensor_dtype(first.dtype)
        inputs.append(helper.make_tensor_value_info(names[-1], element, shape))
        for feed, array in zip(feeds, arrays, strict=True):
            feed[names[-1]] = array
    results = [f"y{n}" for n in range(outputs)] if isinstance(outputs, int) else outputs
    node = helper.make_node(name, names, results, domain=domain, **attributes)
    declared = [helper.make_empty_tensor_value_info(result) for result in results if result]
    for value in declared if output_type else []:
        value.type.tensor_type.elem_type = output_type
    graph = helper.make_graph([node], name, inputs, declared, weights)
    opsets = [helper.make_opsetid("", version), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feeds


def check_node(op, cases, oracle=None, rtol=1e-4, atol=1e-5, **options):
    """`oracle` takes the model, as harness.reference does. The default is ONNX Runtime."""
    proto, feeds = node_model(op, cases, **options)
    check(proto, *feeds, expected=oracle and oracle(proto), rtol=rtol, atol=atol)


def given_results(results):
    """An oracle that has the outputs for each case ready."""
    remaining = iter(results)
    return lambda proto: lambda feed: next(remaining)


def assert_refused(message, op, case, **options):
    """The node must fail with `message`, when it is compiled or when it runs."""
    proto, (feed,) = node_model(op, [case], **options)
    with pytest.raises(nicolo.Error, match=message):
        session(proto).run(None, feed)
