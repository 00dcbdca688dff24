"""Classical models, trained on seeded data and converted with each converter's defaults."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnxmltools
import skl2onnx
from lightgbm import LGBMClassifier
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import (
    compose,
    datasets,
    decomposition,
    ensemble,
    impute,
    linear_model,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

Feed = dict[str, NDArray[Any]]
FEATURES, TRAINING_ROWS, TEST_ROWS = 20, 1000, 10_000
NAMES = np.array(["setosa", "versicolor", "virginica", "écarlate"])


@dataclass
class Converted:
    """An ONNX file, and inputs that it was not trained on."""

    content: bytes
    feed: Feed

    def rows(self, count: int) -> Feed:
        return {name: array[:count] for name, array in self.feed.items()}


def data(classes: int, missing: bool = False) -> tuple[NDArray[Any], NDArray[Any]]:
    """Without classes, the targets are real. The first rows are for training."""
    rows = TRAINING_ROWS + TEST_ROWS
    if classes:
        x, y = datasets.make_classification(
            rows, FEATURES, n_informative=10, n_classes=classes, random_state=0
        )
    else:
        x, y = datasets.make_friedman1(rows, FEATURES, noise=1, random_state=0)
    if missing:
        x[np.random.default_rng(0).random(x.shape) < 0.05] = np.nan
    return x.astype(np.float32), y


def pipeline(
    *steps: Any, classes: int = 0, named: bool = False, missing: bool = False
) -> Converted:
    x, y = data(classes, missing)
    y = NAMES[y] if named else y
    model = make_pipeline(*steps) if steps[1:] else steps[0]
    model.fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS])
    return Converted(skl2onnx.to_onnx(model, x[:1]).SerializeToString(), {"X": x[TRAINING_ROWS:]})


def table() -> Converted:
    """Two columns of strings beside the numbers."""
    x, y = data(2)
    words = np.char.add("kind ", np.digitize(x[:, :2], [-2, -1, 0, 1, 2]).astype(str))
    words[-5:] = "unseen"
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore")
    columns = compose.make_column_transformer(
        (encoder, [0, 1]), (preprocessing.StandardScaler(), list(range(2, FEATURES)))
    )
    both = np.concatenate([words.astype(object), x[:, 2:].astype(object)], axis=1)
    model = make_pipeline(columns, linear_model.LogisticRegression())
    model.fit(both[:TRAINING_ROWS], NAMES[y[:TRAINING_ROWS]])
    kinds = skl2onnx.common.data_types
    types = [
        ("words", kinds.StringTensorType([None, 2])),
        ("numbers", kinds.FloatTensorType([None, FEATURES - 2])),
    ]
    feed = {"words": words[TRAINING_ROWS:].astype(object), "numbers": x[TRAINING_ROWS:, 2:].copy()}
    return Converted(skl2onnx.convert_sklearn(model, initial_types=types).SerializeToString(), feed)


def boosted(model: Any, convert: Callable[..., Any], classes: int) -> Converted:
    x, y = data(classes, missing=True)
    model.fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS])
    converted = convert(model, initial_types=[("X", FloatTensorType([None, FEATURES]))])
    return Converted(converted.SerializeToString(), {"X": x[TRAINING_ROWS:]})


MODELS: dict[str, Callable[[], Converted]] = {
    "scaler, logistic regression": lambda: pipeline(
        preprocessing.StandardScaler(), linear_model.LogisticRegression(), classes=3, named=True
    ),
    "one-hot columns, logistic regression": table,
    "imputer, PCA, ridge": lambda: pipeline(
        impute.SimpleImputer(), decomposition.PCA(10), linear_model.Ridge(), missing=True
    ),
    "decision tree": lambda: pipeline(tree.DecisionTreeClassifier(random_state=0), classes=4),
    "random forest": lambda: pipeline(
        ensemble.RandomForestClassifier(random_state=0), classes=3, named=True
    ),
    "extra trees, regression": lambda: pipeline(ensemble.ExtraTreesRegressor(random_state=0)),
    "gradient boosting": lambda: pipeline(
        ensemble.GradientBoostingClassifier(random_state=0), classes=2
    ),
    "scaler, SVC": lambda: pipeline(
        preprocessing.StandardScaler(), svm.SVC(), classes=3, named=True
    ),
    "min-max scaler, SVR": lambda: pipeline(preprocessing.MinMaxScaler(), svm.SVR()),
    "normaliser, perceptron": lambda: pipeline(
        preprocessing.Normalizer(), neural_network.MLPClassifier(random_state=0), classes=4
    ),
    "XGBoost": lambda: boosted(XGBClassifier(n_jobs=1), onnxmltools.convert_xgboost, 2),
    "LightGBM": lambda: boosted(
        LGBMClassifier(n_jobs=1, verbose=-1), onnxmltools.convert_lightgbm, 3
    ),
}


def convert(make: Callable[[], Converted]) -> Converted:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of training that stops early, and of deprecations.
        return make()
