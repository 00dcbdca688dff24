"""Single nodes of classical machine learning over their attributes, each with its inputs."""

import itertools

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tests.onnx.texts import floats, ints

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]
EDGES = np.float32([0, -0.0, 0.5, 1, 2, -1, np.inf, -np.inf, np.nan])
WORDS = np.array([["red", "", "grün"], ["blue", "red", "unseen"]], object)
X = floats(11, 3)
GAPS = np.float32([[np.nan, 0, -2], [0, 0, 0], [-1, -3, -2], [4, np.nan, 0]])
WHOLE = ints(3, 0, -1, 7, 3, 2).reshape(2, 3)
KEYS = {"strings": ["red", "", "blue"], "int64s": [3, -1, 2], "floats": [0.0, np.nan, -2.0]}


def model_of(kind, inputs, outputs=1, version=3, **attributes):
    """An input is an array, or the type of one that is not a tensor."""
    types = [
        helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim)
        if isinstance(x, np.ndarray)
        else x
        for x in inputs
    ]
    declared = [helper.make_value_info(f"x{i}", kind) for i, kind in enumerate(types)]
    results = [onnx.ValueInfoProto(name=f"y{i}") for i in range(outputs)]
    domain = {"TfIdfVectorizer": "", "CDist": "com.microsoft"}.get(kind, "ai.onnx.ml")
    names = [[value.name for value in side] for side in (declared, results)]
    graph = helper.make_graph(
        [helper.make_node(kind, *names, domain=domain, **attributes)], "g", declared, results
    )
    opsets = [*map(helper.make_opsetid, ["", "ai.onnx.ml", "com.microsoft"], [21, version, 1])]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def trees(rng, prefix, targets, count=3, modes=MODES, weights=None, turn=0):
    """Full trees of three levels, whose nodes are not numbered in their order. Each leaf has a
    weight for each of `targets`, which move on by `turn` from tree to tree."""
    lists = {}

    def add(**items):
        for name, item in items.items():
            lists.setdefault(name.replace("leaf", prefix), []).append(item)

    for tree, node in itertools.product(range(count), range(15)):
        is_leaf = node >= 7
        add(nodes_treeids=tree, nodes_nodeids=-node % 15, nodes_featureids=int(rng.integers(3)))
        add(nodes_modes="LEAF" if is_leaf else f"BRANCH_{rng.choice(modes)}")
        add(nodes_values=float(rng.choice(EDGES)), nodes_hitrates=1.0)
        add(nodes_truenodeids=0 if is_leaf else 13 - 2 * node)
        add(nodes_falsenodeids=0 if is_leaf else 14 - 2 * node)
        add(nodes_missing_value_tracks_true=int(rng.integers(2)))
        for target in targets if is_leaf else []:
            add(leaf_treeids=tree, leaf_nodeids=-node % 15, leaf_ids=(target + turn * tree) % 3)
            add(leaf_weights=rng.uniform(*(weights or (-1, 1))))
    return lists


def edge_rows(dtype=np.float32):
    return np.array(list(itertools.product(EDGES, repeat=3)), dtype)


def reals(*shape):
    return floats(*shape).ravel().tolist()


def map_of(key, value):
    return helper.make_map_type_proto(key, helper.make_tensor_type_proto(value, []))


def case(kind, *inputs, **attributes):
    return model_of(kind, inputs, 2 if kind.endswith("Classifier") else 1, **attributes), [*inputs]


def as_tensors(lists):
    """The form for doubles."""
    names = "nodes_values", "target_weights", "class_weights", "base_values"
    wide = {f"{name}_as_tensor": lists.pop(name) for name in names if name in lists}
    return lists | {name: numpy_helper.from_array(np.float64(x)) for name, x in wide.items()}


def tree_regressors():
    for seed in range(12):
        lists = trees(np.random.default_rng(seed), "target", [0, 2][: 1 + seed % 3], turn=1)
        lists |= {
            "base_values": [1.0, 2.0, 3.0],
            "n_targets": 3,
            "post_transform": TRANSFORMS[seed % 3],
        }
        lists["aggregate_function"] = ["SUM", "AVERAGE", "MIN", "MAX"][seed % 4]
        yield case("TreeEnsembleRegressor", edge_rows(), **lists)
        yield case("TreeEnsembleRegressor", edge_rows(np.float64), **as_tensors(lists))
    for targets in 1, 2:  # Each leaf has two weights for one target.
        lists = trees(np.random.default_rng(0), "target", [0, 0])
        yield case("TreeEnsembleRegressor", edge_rows(), n_targets=targets, **lists)


def chains():
    """Equalities of one column that share a child, as converters write a set. One link of the chain
    has a second parent, which ONNX Runtime does not allow."""
    for seed in range(6):
        rng, links = np.random.default_rng(seed), 8
        lists = {
            "nodes_treeids": [0] * (links + 3),
            "nodes_nodeids": [*range(links + 3)],
            "nodes_featureids": [1] + [0] * (links + 2),
            "nodes_modes": ["BRANCH_LT"] + ["BRANCH_EQ"] * links + ["LEAF"] * 2,
            "nodes_values": [0.7, *map(float, rng.choice([0, 1, 2, -1, 5], links + 2))],
            "nodes_missing_value_tracks_true": [seed % 2] * (links + 3),
            "nodes_truenodeids": [1 + seed] + [links + 2] * links + [0, 0],
            "nodes_falsenodeids": [*range(1, links + 2), 0, 0],
            "target_treeids": [0, 0],
            "target_nodeids": [links + 1, links + 2],
            "target_ids": [0, 0],
            "target_weights": [1.0, 2.0],
        }
        yield case("TreeEnsembleRegressor", edge_rows(), n_targets=1, **lists)


def tree_classifiers():
    forms = [(2, [0], 0), (2, [0], 1), (2, [0], 2), (2, [1], 0), (3, [0, 1, 2], 0), (3, [0, 2], 3)]
    for (labels, targets, base), weights, transform in itertools.product(
        forms, [(-1, 1), (0, 0.3)], TRANSFORMS
    ):
        lists = trees(np.random.default_rng(0), "class", targets, weights=weights)
        lists |= (
            {"classlabels_strings": [*"cab"][:labels]}
            if base
            else {"classlabels_int64s": [7, 5, 9][:labels]}
        )
        yield case(
            "TreeEnsembleClassifier",
            edge_rows(),
            base_values=[0.1, -0.2, 0][:base] or None,
            post_transform=transform,
            **lists,
        )
    lists = trees(np.random.default_rng(1), "class", [0, 1, 2]) | {"classlabels_int64s": [1, 2, 3]}
    for dtype in np.int32, np.int64:
        yield case("TreeEnsembleClassifier", (X * 2).astype(dtype), **lists)
    lists = as_tensors(lists | {"base_values": [1, 2, 3]})
    yield case("TreeEnsembleClassifier", edge_rows(np.float64), **lists)


def sets_of_members():
    """ONNX Runtime takes the values for integers, and exchanges transforms 1 and 2."""
    members, rows = [2, -1, 0, 7, np.nan, 1, np.nan], np.floor(edge_rows().clip(-3, 7))
    for dtype, how in itertools.product([np.float32, np.float64], range(4)):
        yield case(
            "TreeEnsemble",
            rows.astype(dtype),
            version=5,
            n_targets=2,
            aggregate_function=how,
            post_transform=3 * (how == 3),
            tree_roots=[0, 2],
            nodes_featureids=[0, 1, 2],
            nodes_modes=numpy_helper.from_array(np.uint8([6, 1, 6])),
            nodes_splits=numpy_helper.from_array(np.array([0, 1, 0], dtype)),
            nodes_missing_value_tracks_true=[1, 0, 0],
            membership_values=numpy_helper.from_array(np.array(members, dtype)),
            nodes_truenodeids=[1, 0, 3],
            nodes_trueleafs=[0, 1, 1],
            nodes_falsenodeids=[2, 1, 4],
            nodes_falseleafs=[1, 1, 1],
            leaf_targetids=[0, 1, 0, 0, 1],
            leaf_weights=numpy_helper.from_array(np.array([1, 2, -4, 8, 16], dtype)),
        )


def linear_models():
    for columns, transform in itertools.product([1, 2, 4], TRANSFORMS):
        shared = {
            "coefficients": reals(columns, 3),
            "intercepts": reals(columns),
            "post_transform": transform,
        }
        classes = max(columns, 2)
        yield case("LinearRegressor", X, targets=columns, **shared)
        yield case("LinearClassifier", X, classlabels_strings=[*"dcba"][:classes], **shared)
        yield case(
            "LinearClassifier",
            X[0].astype(np.float64),
            classlabels_ints=[3, 1, 4, 5][:classes],
            **shared,
        )
    rows = np.linspace(0.01, 0.99, 10, dtype=np.float32)[:, None]
    yield case("LinearRegressor", rows, coefficients=[1.0], post_transform="PROBIT")


def support_vector_machines():
    for kernel in "LINEAR", "POLY", "RBF", "SIGMOID":
        shared = {"kernel_type": kernel, "kernel_params": [0.4, 0.3, 3.0]}
        for one_class in 0, 1:
            yield case(
                "SVMRegressor",
                X,
                n_supports=5,
                support_vectors=reals(5, 3),
                coefficients=reals(5),
                rho=[0.1],
                one_class=one_class,
                **shared,
            )
        for counts, has_platt, transform in itertools.product(
            [[2, 3], [3, 1, 2, 4]], [0, 1], TRANSFORMS[:3]
        ):
            classes, vectors = len(counts), sum(counts)
            pairs = classes * (classes - 1) // 2
            yield case(
                "SVMClassifier",
                X,
                classlabels_ints=[9, 7, 5, 3][:classes],
                vectors_per_class=counts,
                support_vectors=reals(vectors, 3),
                coefficients=reals(classes - 1, vectors),
                rho=reals(pairs),
                post_transform=transform,
                **({"prob_a": reals(pairs, 1), "prob_b": reals(1, pairs)} if has_platt else {}),
                **shared,
            )


def machines_without_vectors():
    shared = {"kernel_params": [0.0, 0.0, 0.0], "rho": [0.2]}
    yield case("SVMRegressor", X, coefficients=reals(3), post_transform="LOGISTIC", **shared)
    for labels in [*"ab"], [*"abc"]:
        yield case(
            "SVMClassifier",
            X,
            coefficients=reals(len(labels), 3),
            classlabels_strings=labels,
            **shared,
        )


def features():
    for kind, inputs, attributes in [
        *[("Scaler", [x], {"offset": reals(3), "scale": reals(3, 1)}) for x in (X, X[0], WHOLE)],
        ("Scaler", [X.astype(np.float64) + 1e6], {"offset": [1e6], "scale": [3.0]}),
        *[("Normalizer", [x], {"norm": n}) for n in ("MAX", "L1", "L2") for x in (GAPS, WHOLE[0])],
        *[("CDist", [X, floats(5, 3)], {"metric": x}) for x in ("euclidean", "sqeuclidean")],
        ("Binarizer", [X], {"threshold": 0.3}),
        *[
            ("Imputer", [GAPS], {"imputed_value_floats": reals(n), "replaced_value_float": gap})
            for n, gap in ((3, np.nan), (1, 0.0))
        ],
        ("Imputer", [WHOLE], {"imputed_value_int64s": [8, 9, 10], "replaced_value_int64": 3}),
        *[
            ("ArrayFeatureExtractor", [x, ints(2, 0)[None]], {})
            for x in (X, X[0], WORDS, floats(2, 2, 3))
        ],
        ("FeatureVectorizer", [X, floats(11, 2, 2), X], {"inputdimensions": [5, 3, 3]}),
        ("OneHotEncoder", [WORDS], {"cats_strings": KEYS["strings"]}),
        ("OneHotEncoder", [WHOLE], {"cats_int64s": [3, 0, -1, 7, 2], "zeros": 0}),
        ("OneHotEncoder", [X * 2], {"cats_int64s": [0, 1, 0]}),
        *[
            (
                "CategoryMapper",
                [x],
                {
                    "cats_strings": KEYS["strings"],
                    "cats_int64s": KEYS["int64s"],
                    "default_int64": 5,
                    "default_string": "?",
                },
            )
            for x in (WORDS, WHOLE)
        ],
        *[
            ("LabelEncoder", [x], {"classes_strings": KEYS["strings"], "version": 1})
            for x in (WORDS, WHOLE)
        ],
        *[
            (
                "LabelEncoder",
                [x],
                {f"keys_{keys}": KEYS[keys], f"values_{values}": KEYS[values], "version": 4},
            )
            for keys, x in zip(KEYS, (WORDS, WHOLE, GAPS), strict=True)
            for values in KEYS
        ],
    ]:
        yield case(kind, *inputs, **attributes)
    for kind, fallback in ("string", "?"), ("int64", 8), ("float", 0.5):
        lists = {"keys_strings": KEYS["strings"], f"values_{kind}s": KEYS[f"{kind}s"]}
        yield case("LabelEncoder", WORDS, version=2, **lists, **{f"default_{kind}": fallback})
    lists = {
        "keys": np.float64([-2, 4, -2]),
        "values": np.float64([1, 2, 3]),
        "default": np.float64([9]),
    }
    tensors = {f"{name}_tensor": numpy_helper.from_array(x) for name, x in lists.items()}
    yield case("LabelEncoder", GAPS.astype(np.float64), version=4, **tensors)


def n_grams():
    pool = [0, 2, 0, 1, 0, 2, 2, 2, 0, 1, 2, 0, 1, 0]
    for mode, length in itertools.product(["TF", "IDF", "TFIDF"], [2, 40]):
        tokens = np.random.default_rng(0).integers(4, size=(3, length))
        shared = {
            "ngram_counts": [0, 2, 8],
            "ngram_indexes": [6, 0, 1, 3, 2, 5, 4],
            "weights": reals(7),
            "mode": mode,
            "max_gram_length": 3,
            "max_skip_count": 2,
        }
        yield case("TfIdfVectorizer", tokens, pool_int64s=pool, min_gram_length=1, **shared)
        words = tokens[0].astype(str).astype(object)
        yield case(
            "TfIdfVectorizer", words, pool_strings=[*map(str, pool)], min_gram_length=2, **shared
        )


def maps():
    by_number = map_of(TensorProto.INT64, TensorProto.FLOAT)
    for kind, declared, value, attributes in [
        ("ZipMap", X, X, {"classlabels_int64s": [5, -1, 2]}),
        ("ZipMap", X[0], X[0], {"classlabels_strings": [*"cab"]}),
        ("DictVectorizer", by_number, {4: 1.5, 9: 2.0}, {"int64_vocabulary": [9, 1, 4]}),
        (
            "DictVectorizer",
            map_of(TensorProto.STRING, TensorProto.FLOAT),
            {"b": 3.0},
            {"string_vocabulary": [*"ab"]},
        ),
        (
            "CastMap",
            by_number,
            {4: 1.5, 1: -2.5},
            {"cast_to": "TO_INT64", "map_form": "DENSE", "max_map": 1},
        ),
        (
            "CastMap",
            by_number,
            {4: 1.5, 1: -2.5},
            {"cast_to": "TO_FLOAT", "map_form": "SPARSE", "max_map": 6},
        ),
    ]:
        yield model_of(kind, [declared], **attributes), [value]


FAMILIES = [
    tree_regressors,
    tree_classifiers,
    sets_of_members,
    linear_models,
    support_vector_machines,
    machines_without_vectors,
    features,
    n_grams,
    maps,
]
