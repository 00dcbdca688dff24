"""What scikit-learn's, XGBoost's and LightGBM's converters write, against ONNX Runtime."""

from functools import partial

import numpy as np
import onnxmltools
import onnxruntime
import pytest
import skl2onnx
import twite.onnxruntime
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble, linear_model, naive_bayes, neighbors, preprocessing, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

from bench.classical import assert_agree, open_session
from bench.classical_models import MODELS, Converted, boosted, convert, data, pipeline

pytestmark = pytest.mark.in_process
FEW = {"n_estimators": 9, "random_state": 0}


def categorical():
    x, y = data(2)
    x[:, :3] = np.floor(np.abs(x[:, :3]) * 4)
    model = LGBMClassifier(**FEW, verbose=-1, min_data_per_group=5)
    model.fit(x[:1000], y[:1000] ^ (x[:1000, 0] % 3 == 1), categorical_feature=[0, 1, 2])
    converted = onnxmltools.convert_lightgbm(
        model, initial_types=[("X", FloatTensorType([None, 20]))]
    )
    assert b"BRANCH_EQ" in converted.SerializeToString()
    return Converted(converted.SerializeToString(), {"X": x[1000:]})


def ordinal():
    words = np.array(["a", "bb", "ü", ""], object)[
        np.random.default_rng(0).integers(4, size=(99, 2))
    ]
    model = make_pipeline(preprocessing.OrdinalEncoder(), tree.DecisionTreeClassifier())
    model.fit(words, words[:, 0])
    types = [("X", skl2onnx.common.data_types.StringTensorType([None, 2]))]
    return Converted(
        skl2onnx.convert_sklearn(model, initial_types=types).SerializeToString(), {"X": words}
    )


def isolation():
    x, _ = data(2)
    model = ensemble.IsolationForest(**FEW).fit(x[:200])
    converted = skl2onnx.to_onnx(model, x[:1], target_opset={"": 18, "ai.onnx.ml": 3})
    return Converted(converted.SerializeToString(), {"X": x[1000:]})


OTHERS = {
    "binary logistic regression": partial(pipeline, linear_model.LogisticRegression(), classes=2),
    "ridge classifier": partial(pipeline, linear_model.RidgeClassifier(), classes=2, named=True),
    "linear SVC": partial(pipeline, svm.LinearSVC(), classes=3),
    "selection": partial(pipeline, SelectKBest(), linear_model.LinearRegression()),
    "SGD": partial(
        pipeline,
        preprocessing.RobustScaler(),
        linear_model.SGDClassifier(random_state=0),
        classes=3,
    ),
    "binary SVC": partial(pipeline, svm.SVC(), classes=2),
    "polynomial SVC": partial(pipeline, svm.SVC(kernel="poly"), classes=4),
    "NuSVR": partial(pipeline, svm.NuSVR(kernel="linear")),
    "one-class SVM": partial(pipeline, svm.OneClassSVM()),
    "binary forest": partial(
        pipeline,
        ensemble.RandomForestClassifier(n_estimators=10, random_state=0),
        classes=2,
        named=True,
    ),
    "forest with gaps": partial(
        pipeline, ensemble.RandomForestClassifier(**FEW), classes=3, missing=True
    ),
    "multi-class boosting": partial(
        pipeline, ensemble.GradientBoostingClassifier(**FEW), classes=3
    ),
    "AdaBoost": partial(pipeline, ensemble.AdaBoostClassifier(**FEW), classes=3),
    "isolation forest": isolation,
    "bagging": partial(pipeline, ensemble.BaggingRegressor(**FEW)),
    "calibration": partial(pipeline, CalibratedClassifierCV(svm.LinearSVC()), classes=2),
    "naive Bayes": partial(pipeline, naive_bayes.GaussianNB(), classes=3, named=True),
    "binarizer": partial(pipeline, preprocessing.Binarizer(), naive_bayes.BernoulliNB(), classes=2),
    "neighbours": partial(pipeline, neighbors.KNeighborsClassifier(), classes=3),
    "polynomial features": partial(
        pipeline, preprocessing.PolynomialFeatures(), linear_model.Lasso(0.1)
    ),
    "bins": partial(
        pipeline, preprocessing.KBinsDiscretizer(encode="onehot-dense"), linear_model.Ridge()
    ),
    "ordinal encoder": ordinal,
    "XGBoost, classes": partial(boosted, XGBClassifier(**FEW), onnxmltools.convert_xgboost, 3),
    "XGBoost, regression": partial(boosted, XGBRegressor(**FEW), onnxmltools.convert_xgboost, 0),
    "LightGBM, regression": partial(
        boosted, LGBMRegressor(**FEW, verbose=-1), onnxmltools.convert_lightgbm, 0
    ),
    "LightGBM, categories": categorical,
}


@pytest.mark.parametrize("name", MODELS | OTHERS)
def test_a_converted_model_agrees(name):
    model = convert((MODELS | OTHERS)[name])
    peer = open_session(onnxruntime, model.content, 1)
    ours = open_session(twite.onnxruntime, model.content, 3)
    for side in "get_inputs", "get_outputs":
        described = [[(x.name, x.type) for x in getattr(one, side)()] for one in (ours, peer)]
        assert described[0] == described[1]
    for rows in 1, 7, 1003:
        assert_agree(ours.run(None, model.rows(rows)), peer.run(None, model.rows(rows)))


def test_dicts_go_in_and_come_out():
    rows = [{"a": 1.0, "b": 2.0}, {"b": -1.0, "c": 3.0}, {"a": 0.5}]
    model = make_pipeline(DictVectorizer(), linear_model.LogisticRegression()).fit(rows, [*"zyz"])
    kinds = skl2onnx.common.data_types
    kind = kinds.DictionaryType(kinds.StringTensorType([1]), kinds.FloatTensorType([1]))
    content = skl2onnx.convert_sklearn(model, initial_types=[("X", kind)]).SerializeToString()
    ours, peer = (open_session(one, content, 1) for one in (twite.onnxruntime, onnxruntime))
    assert ours.get_inputs()[0].type == peer.get_inputs()[0].type
    for row in *rows, {"c": 2.0, "unseen": 5.0}:
        assert_agree(ours.run(None, {"X": row}), peer.run(None, {"X": row}))
    native = twite.load(content)
    labels, scores = native(X=rows)
    assert (native.inputs[0].keys, native.outputs[1].keys) == (("a", "b", "c"), ("y", "z"))
    assert labels.tolist() == model.predict(rows).tolist()
    np.testing.assert_allclose(scores, model.predict_proba(rows), rtol=1e-5)
