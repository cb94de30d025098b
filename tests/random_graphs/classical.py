"""Steps with strings, and the trees, linear models and encoders of ai.onnx.ml."""

from collections import defaultdict

import numpy as np
from onnx import numpy_helper

from .distributions import normal
from .graph import WORDS
from .patterns import F32, concat, fresh, gather, maybe, partner, reshape, slice_, transpose
from .values import require

ML = "ai.onnx.ml::"
MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]  # in the order of TreeEnsemble's numbers
PATTERNS = ["a.*", "[ab]+", ".", r"-?\d+", "(xy)*", r"\S+ \S+", "é|ß|", "(?i)a( b)?", "[^a]*"]


def some_words(g):
    return g.random.sample(list(WORDS), g.random.randint(1, 6))


def floats(g, count):
    return g.sample([count], F32, distribution=normal).tolist()


def as_text(g, x):
    if x.dtype == object:
        return x
    if x.dtype.kind != "i" or max(array.size for array in x.arrays) > 3000:
        x = fresh(g, object)
        require(max(array.size for array in x.arrays) < 3000)
        return x
    if g.chance(0.5):
        return g.op("Cast", x, to=8)
    words = some_words(g)
    table = {"keys_int64s": g.random.sample(range(-3, 4), len(words)), "values_strings": words}
    return g.op(ML + "LabelEncoder", x, **table)


def text(g, x):
    x = maybe(g, as_text(g, x), transpose, reshape, slice_, concat, gather, probability=0.15)
    style, words = g.random.randrange(9), some_words(g)
    numbers = list(range(len(words)))
    if style == 0:
        return g.op("StringConcat", x, partner(g, x))
    if style == 1:
        how = g.one_of({}, {"delimiter": " "}, {"delimiter": "y", "maxsplit": 2})
        require(x.is_filled)
        if how:  # ONNX Runtime finds no part in an empty string, and onnx.reference finds one
            x = g.op("StringConcat", x, g.constant(g.one_of("a", " ", "y"), object))
        return g.op("StringSplit", x, outputs=2, **how)[0]
    if style == 2:
        return g.op("RegexFullMatch", x, pattern=g.one_of(*PATTERNS))
    if style == 3:
        return g.op("Where", g.op("Equal", x, partner(g, x)), x, partner(g, x))
    if style == 4:
        return g.op(ML + "LabelEncoder", x, keys_strings=words, values_floats=floats(g, len(words)))
    if style == 5:
        return g.op(ML + "CategoryMapper", x, cats_strings=words, cats_int64s=numbers)
    if style == 6:
        return g.op(ML + "OneHotEncoder", x, cats_strings=words)
    if style == 7:
        flat = g.op("Reshape", x, g.constant([-1]))
        return g.op("StringNormalizer", flat, stopwords=words, is_case_sensitive=1, locale="C")
    rows = g.op("Flatten", x, axis=min(x.rank, 1))
    require(rows.is_filled)
    pairs = [word for first in words for word in (first, g.one_of(*words))]
    grams = {
        "pool_strings": words + pairs,
        "ngram_counts": [0, len(words)],
        "ngram_indexes": list(range(2 * len(words))),
        "min_gram_length": g.one_of(1, 2),
        "max_gram_length": 2,
        "max_skip_count": g.one_of(0, 2),
    }
    return g.op("TfIdfVectorizer", rows, mode=g.one_of("TF", "IDF", "TFIDF"), **grams)


def is_unrounded(x):
    return all(each.is_exact and each.bound is None for each in x.expectations)


def table(g, x, *types):
    """Rows of features."""
    if x.rank != 2 or x.dtype not in types or not is_unrounded(x) or g.chance(0.4):
        rows = g.extent(1, 2, 7, 16, 17, 63, 130, 600)
        x = g.input([rows, g.one_of(1, 3, 8, 20, 70)], g.one_of(*types))
    require(x.fixed(1) > 0 and x.is_filled)
    return x


def grow_trees(g, x):
    """Each is a list of nodes: None for a leaf, or mode, feature, threshold and two children."""
    # Against the specification, ONNX Runtime sends every NaN down the true branch of NEQ.
    known = MODES[:-1] if x.is_special else MODES
    modes = g.one_of(["LEQ"], ["LEQ"], ["LT"], [g.one_of(*known)], known)
    fullness, rows = g.one_of(0.6, 0.85, 1), x.arrays[0]

    def grow(nodes, depth):
        nodes.append(None)
        if depth and (len(nodes) == 1 or g.chance(fullness)):
            number, feature = len(nodes) - 1, g.random.randrange(rows.shape[1])
            threshold = float(F32(rows[g.random.randrange(len(rows)), feature]))  # for ties
            children = []
            for _ in range(2):
                children.append(len(nodes))
                grow(nodes, depth - 1)
            nodes[number] = (g.one_of(*modes), feature, threshold, *children)
        return nodes

    count, depth = g.one_of((1, 1), (1, 9), (3, 3), (5, 7), (17, 4), (40, 3), (70, 2))
    return [grow([], depth) for _ in range(count)]


def listed_trees(g, trees, targets, prefix, all_targets=True):
    """The attributes of the operators before TreeEnsemble."""
    lists, tracks = defaultdict(list), g.one_of(0, 0.5, 1)
    for tree, nodes in enumerate(trees):
        for number, node in enumerate(nodes):
            mode, *rest = ("BRANCH_" + node[0], *node[1:]) if node else ("LEAF", 0, 0.0, 0, 0)
            names = "treeids nodeids modes featureids values truenodeids falsenodeids"
            for name, entry in zip(names.split(), (tree, number, mode, *rest), strict=True):
                lists[f"nodes_{name}"].append(entry)
            lists["nodes_missing_value_tracks_true"].append(int(g.chance(tracks)))
            for target in [] if node else range(targets) if all_targets else [tree % targets]:
                entries = tree, number, target, g.random.random()
                for name, entry in zip(
                    ("treeids", "nodeids", "ids", "weights"), entries, strict=True
                ):
                    lists[f"{prefix}_{name}"].append(entry)
    return lists


def tree_ensemble(g, x, trees, targets):
    lists, splits, leaves = defaultdict(list), [], []
    for nodes in trees:
        lists["tree_roots"].append(len(splits))
        branches = [number for number, node in enumerate(nodes) if node]
        places = {number: len(splits) + n for n, number in enumerate(branches)}
        for mode, feature, threshold, *children in filter(None, nodes):
            splits.append((MODES.index(mode), threshold))
            lists["nodes_featureids"].append(feature)
            lists["nodes_missing_value_tracks_true"].append(g.one_of(0, 1))
            for side, child in zip(("true", "false"), children, strict=True):
                lists[f"nodes_{side}leafs"].append(int(child not in places))
                lists[f"nodes_{side}nodeids"].append(places.get(child, len(leaves)))
                leaves += [g.random.random()] * (child not in places)
    modes, thresholds = zip(*splits, strict=True)
    lists["leaf_targetids"] = [g.random.randrange(targets) for _ in leaves]
    lists["nodes_modes"] = numpy_helper.from_array(np.uint8(modes))
    lists["nodes_splits"] = numpy_helper.from_array(np.array(thresholds, x.dtype))
    lists["leaf_weights"] = numpy_helper.from_array(np.array(leaves, x.dtype))
    return g.op(ML + "TreeEnsemble", x, n_targets=targets, **lists)


def classify(g, kind, x, **attributes):
    labels, scores = g.op(ML + kind, x, outputs=2, **attributes)
    if not all(
        np.all(np.diff(np.sort(each.item)[:, -2:])[:, 0] > 2 * each.bound.max(1))
        for each in scores.expectations
    ):  # rounding may choose the label
        g.values.remove(labels)
    return scores


def class_names(g, count, integers):
    return g.one_of(
        {integers: list(range(5, 5 + count))}, {"classlabels_strings": WORDS[:count].tolist()}
    )


def forest(g, x):
    x = table(g, x, F32, F32, F32, np.float64)
    trees, targets = grow_trees(g, x), g.one_of(1, 1, 3, 5)
    if g.opset >= 23:
        return tree_ensemble(g, x, trees, targets)
    base = g.one_of({}, {"base_values": floats(g, targets)})
    if targets > 2 and g.chance(0.5):
        attributes = listed_trees(g, trees, targets, "class") | base
        attributes |= class_names(g, targets, "classlabels_int64s")
        transform = g.one_of("NONE", "SOFTMAX", "LOGISTIC")
        return classify(g, "TreeEnsembleClassifier", x, post_transform=transform, **attributes)
    how = g.one_of("SUM", "SUM", "AVERAGE", "MIN", "MAX")
    # ONNX Runtime may drop the base value of a target that no tree scores.
    all_targets = len(trees) < targets or g.chance(0.5)
    attributes = listed_trees(g, trees, targets, "target", all_targets) | base
    return g.op(
        ML + "TreeEnsembleRegressor", x, n_targets=targets, aggregate_function=how, **attributes
    )


def linear_model(g, x):
    x, count = table(g, x, F32), g.one_of(1, 3, 10)
    line = {"coefficients": floats(g, count * x.fixed(1)), "intercepts": floats(g, count)}
    if g.chance(0.25):
        kernel = {
            "kernel_type": g.one_of("RBF", "POLY", "SIGMOID"),
            "kernel_params": [0.05, 0.5, 2.0],
        }
        vectors = {"support_vectors": line["coefficients"], "coefficients": line["intercepts"]}
        return g.op(ML + "SVMRegressor", x, n_supports=count, rho=[0.25], **kernel, **vectors)
    if count == 1 or g.chance(0.5):
        return g.op(ML + "LinearRegressor", x, targets=count, **line)
    line |= class_names(g, count, "classlabels_ints")
    return classify(g, "LinearClassifier", x, post_transform=g.one_of("NONE", "SOFTMAX"), **line)


def features(g, x):
    x = table(g, x, F32, F32, np.float64, np.int64)
    style, width = g.random.randrange(6), x.fixed(1)
    count = g.one_of(1, width)
    if style < 2:
        require(x.dtype.kind == "f" or not x.is_special)
        return g.op(ML + "Scaler", x, offset=floats(g, count), scale=floats(g, count))
    if style == 2:
        return g.op(ML + "Normalizer", x, norm=g.one_of("L1", "L2"))
    if style == 3:
        return g.op(ML + "Binarizer", x, threshold=0.25)
    if style == 4:
        fill = {"imputed_value_floats": floats(g, count), "replaced_value_float": np.nan}
        return g.op(ML + "Imputer", x, **fill)
    return g.op(ML + "ArrayFeatureExtractor", x, g.constant(g.numbers.integers(0, width, 3)))
