"""Strings, regular expressions, tokens and n-grams. ONNX Runtime matches with RE2 itself."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from single_node import assert_refused, check_node, given_results, integers

from harness import check

TEXTS = ["", " two  words ", "Straße, ΣΊΣΥΦΟΣ; x", "a-b_c 12\n3.5e2", "日本語 😀😀 ok", "a"]


def strings(values):
    return np.array(values, object)


def test_regular_expressions_match_as_in_re2():
    patterns = [
        *[r"", r"a*", r"(a|b)+?1", r"a{2}", r"a{1,2}b{2,}", r"a{,2}", r"(a*)*b", r"a|", r"a{01}"],
        *[r"[^a]*", r"[]a-]+", r"[a\-1]+", r"[[:alpha:][:digit:]]+", r"[[:^alpha:]]+", r"[\d\s]+"],
        *[r"\w+\b.*", r".*\Ba.*", r"\W\S\D", r".+", r"(?s).+", r"(?m)a$\n^b", r"^a$.*", r"\Aa\z"],
        *[r"(?i)aé", r"(?i:k)+a?", r"a(?i)b|é", r"(?i)[^a]+", r"(?P<n>a)(?:b)", r"\Qa-\E+"],
        *[r"\pL+", r"\p{Lu}+\PL", r"\p{^Greek}+", r"[\p{Greek}a]+", r"\x61\x{e9}?\142?\n?"],
    ]
    letters = ["", *"abAB1 \n-]éÉλk", "\N{KELVIN SIGN}"]
    texts = sorted({a + b + c for a in letters for b in letters for c in letters})
    names = [f"y{number}" for number in range(len(patterns))]
    graph = helper.make_graph(
        [
            helper.make_node("RegexFullMatch", ["x"], [name], pattern=pattern)
            for name, pattern in zip(names, patterns, strict=True)
        ],
        "patterns",
        [helper.make_tensor_value_info("x", TensorProto.STRING, [None])],
        [helper.make_tensor_value_info(name, TensorProto.BOOL, [None]) for name in names],
    )
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    check(proto, {"x": strings([*texts, "a{,2}", "a{01}", "aabbb"])})


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(a", "not valid: missing \\)"), (r"\C", "not supported"), ("[ab]*a[ab]{40}", "too complex")],
)
def test_bad_patterns_are_refused(pattern, message):
    assert_refused(message, "RegexFullMatch", [strings(["a"])], pattern=pattern)


def test_text_must_be_utf8():
    assert_refused("not valid UTF-8", "RegexFullMatch", [strings([b"a\xe2\x82"])], pattern=".*")


@pytest.mark.parametrize(
    "attributes",
    [
        {"tokenexp": r"\b\w\w+\b", "mark": 0, "mincharnum": 1},
        {"tokenexp": r"\pL|\pL+", "mark": 1, "mincharnum": 3},
        {"separators": [" +", "[,;-]"], "mark": 1, "mincharnum": 2},
        {"separators": [""], "mark": 0, "mincharnum": 1},
        *({"tokenexp": pattern, "mark": 0, "mincharnum": 1} for pattern in (".", "..", ".+", "^.")),
        *({"separators": [pattern], "mark": 1, "mincharnum": 1} for pattern in (".", "\n", ".$")),
    ],
)
def test_tokenizer(attributes):
    cases = [[strings(TEXTS).reshape(2, 3)], [strings([[""]])]]
    check_node(
        "com.microsoft::Tokenizer",
        cases,
        output_type=TensorProto.STRING,
        pad_value="#",
        **attributes,
    )


@pytest.mark.parametrize("attributes", [{}, {"maxsplit": 1}, {"delimiter": "😀", "maxsplit": 5}])
def test_split(attributes):
    pieces = [
        text.split(attributes["delimiter"])
        if "delimiter" in attributes
        else text.strip().split(**attributes)
        for text in TEXTS
    ]
    padded = [row + [""] * (max(map(len, pieces)) - len(row)) for row in pieces]
    oracle = given_results([[strings(padded), np.array([*map(len, pieces)])]])
    check_node("StringSplit", [[strings(TEXTS)]], oracle, outputs=2, **attributes)


def test_normalizer_maps_unicode_by_default():
    cases = [[strings([["ÉTÉ", "Ɐɐ ж𐐨", "", "the"]])], [strings([["été"]])]]
    oracle = given_results([[strings([["ⱯⱯ Ж𐐀", ""]])], [strings([[""]])]])
    attributes = {"stopwords": ["Été", "THE"], "case_change_action": "UPPER"}
    check_node("StringNormalizer", cases, oracle, **attributes)


@pytest.mark.parametrize("action", ["LOWER", "UPPER"])
@pytest.mark.parametrize("locale", ["C", "POSIX", "C.UTF-8"])
def test_normalizer_obeys_the_standard_locales(locale, action):
    cases = [[strings(["Été", "été", "ÉTÉ", "THE", "İIi Жж", *TEXTS[1:]])]]
    attributes = {"stopwords": ["Été", "the"], "case_change_action": action, "locale": locale}
    check_node("StringNormalizer", cases, **attributes)


DOTLESS_I = "\N{LATIN SMALL LETTER DOTLESS I}"


@pytest.mark.parametrize(
    ("locale", "action", "expected"),
    [
        ("tr_TR.UTF-8", "UPPER", ["İ" * 99, "IİIÉ"]),
        ("az-Latn-AZ", "LOWER", ["i" * 99, f"{DOTLESS_I}i{DOTLESS_I}é"]),
        ("de_DE@euro", "LOWER", ["i" * 99, f"ii{DOTLESS_I}é", f"{DOTLESS_I}s"]),
    ],
)
def test_normalizer_obeys_a_language(locale, action, expected):
    cases = [[strings(["i" * 99, f"Iİ{DOTLESS_I}É", f"{DOTLESS_I}s"])]]
    attributes = {"stopwords": ["IS"], "case_change_action": action, "locale": locale}
    check_node("StringNormalizer", cases, given_results([[strings(expected)]]), **attributes)


def test_normalizer_refuses_an_unknown_locale_that_it_needs():
    case = [strings(["a"])]
    assert_refused(
        "locale is 'Turkish'",
        "StringNormalizer",
        case,
        locale="Turkish",
        case_change_action="UPPER",
    )
    check_node("StringNormalizer", [case], locale="Turkish")


def test_equal_and_concat_broadcast():
    cases = [[strings(TEXTS[:count])[:, None], strings(TEXTS)] for count in (1, 4)]
    check_node("Equal", cases)
    check_node("StringConcat", cases)


@pytest.mark.parametrize(("mode", "least"), [("TF", 1), ("IDF", 2), ("TFIDF", 1)])
def test_ngrams(mode, least):
    check_node(
        "TfIdfVectorizer",
        [[integers(np.int32, rows, 30, low=0, high=4)] for rows in (1, 3)],
        mode=mode,
        min_gram_length=least,
        max_gram_length=3,
        max_skip_count=2,
        pool_int64s=[1, 2, 1, 2, 3, 3, 0, 1, 2, 1, 2, 0],
        ngram_counts=[0, 2, 6],
        ngram_indexes=[5, 0, 3, 1, 2, 4],
        weights=[0.5, 1, 2, 3, 4, 5],
    )


def test_a_pool_that_does_not_fit_is_refused():
    sizes = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0}
    pool = {"pool_int64s": [1, 2, 3], "ngram_counts": [0, 9], "ngram_indexes": [0]}
    assert_refused("do not fit", "TfIdfVectorizer", [np.int64([1])], mode="TF", **sizes, **pool)
