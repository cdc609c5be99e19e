"""Models of scikit-learn, XGBoost and LightGBM, as their converters write them."""

import re
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Array = NDArray[Any]
FEATURES = 20
# Of the largest score.
TOLERANCE = 1e-4
NAMES = np.array(["ash", "beech", "cedar"])


@dataclass(frozen=True)
class Recipe:
    # Takes the library, which is imported only then.
    make: Callable[[Any], Any]
    library: str = "sklearn"
    # 0 for a regression.
    classes: int = 3
    takes_nan: bool = False
    # Puts back what the converter leaves out.
    mend: Callable[[Any, onnx.ModelProto], None] = lambda estimator, model: None


def scaled(sklearn: Any, *steps: Any) -> Any:
    return sklearn.pipeline.make_pipeline(
        sklearn.preprocessing.StandardScaler(), *steps
    )


def imputed(sklearn: Any) -> Any:
    return scaled(sklearn, sklearn.impute.SimpleImputer(), sklearn.linear_model.Ridge())


def forest(sklearn: Any) -> Any:
    return sklearn.ensemble.RandomForestClassifier(200, random_state=0)


def restore_missing(estimator: Any, model: onnx.ModelProto) -> None:
    (flags,) = (a for a in model.graph.node[0].attribute if "missing" in a.name)
    flags.ints[:] = np.concatenate([t.tree_.missing_go_to_left for t in estimator])


def boosted(xgboost: Any) -> Any:
    return xgboost.XGBClassifier(n_estimators=300, max_depth=6, n_jobs=1)


def logistic(sklearn: Any) -> Any:
    return scaled(sklearn, sklearn.linear_model.LogisticRegression())


def light(lightgbm: Any) -> Any:
    return lightgbm.LGBMClassifier(n_jobs=1, verbose=-1)


RECIPES = {
    "logistic": Recipe(logistic),
    "logistic-binary": Recipe(logistic, classes=2),
    "imputed-ridge": Recipe(imputed, classes=0, takes_nan=True),
    "perceptron": Recipe(
        lambda s: s.neural_network.MLPClassifier(max_iter=50, random_state=0)
    ),
    "svc": Recipe(lambda s: s.svm.SVC()),
    "svc-binary": Recipe(lambda s: s.svm.SVC(), classes=2),
    "svc-probabilities": Recipe(lambda s: s.svm.SVC(probability=True, random_state=0)),
    "svr": Recipe(lambda s: s.svm.SVR(), classes=0),
    "forest": Recipe(forest, takes_nan=True),
    "forest-binary": Recipe(forest, classes=2, takes_nan=True),
    "forest-mended": Recipe(forest, takes_nan=True, mend=restore_missing),
    "gradient-boosting": Recipe(
        lambda s: s.ensemble.GradientBoostingClassifier(n_estimators=30, random_state=0)
    ),
    "xgboost": Recipe(boosted, "xgboost", takes_nan=True),
    "xgboost-binary": Recipe(boosted, "xgboost", 2, takes_nan=True),
    "xgboost-regression": Recipe(
        lambda x: x.XGBRegressor(n_jobs=1), "xgboost", 0, True
    ),
    "lightgbm": Recipe(light, "lightgbm", takes_nan=True),
    "lightgbm-binary": Recipe(light, "lightgbm", 2, takes_nan=True),
}


def make_samples(recipe: Recipe, count: int) -> tuple[Array, Array]:
    from sklearn.datasets import make_classification

    x, y = make_classification(
        count, FEATURES, n_informative=10, n_classes=recipe.classes or 3, random_state=0
    )
    if recipe.takes_nan:
        # Half of the features are never missing.
        x[:, ::2][np.random.default_rng(0).random(x[:, ::2].shape) < 0.05] = np.nan
    # XGBoost takes only numbers as labels.
    has_names = recipe.classes and recipe.library != "xgboost"
    return x.astype(np.float32), NAMES[y] if has_names else y


def train(recipe: Recipe, x: Array, y: Array) -> tuple[Any, onnx.ModelProto]:
    """The estimator, and its default export, whose input is `X`."""
    estimator = recipe.make(__import__(recipe.library)).fit(x, y)
    if recipe.library == "sklearn":
        import skl2onnx

        model = skl2onnx.to_onnx(estimator, x[:1])
        recipe.mend(estimator, model)
        return estimator, model
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    convert = getattr(onnxmltools, f"convert_{recipe.library}")
    declared = [("X", FloatTensorType([None, FEATURES]))]
    return estimator, convert(estimator, initial_types=declared)


def add_hard_rows(recipe: Recipe, model: onnx.ModelProto, x: Array) -> Array:
    """`x`, then rows with NaN anywhere, and with all or one feature on a threshold."""
    random = np.random.default_rng(1)
    parts = [x]
    if recipe.takes_nan:
        parts.append(np.where(random.random(x.shape) < 0.2, np.float32("nan"), x))
    for node in model.graph.node:
        if not node.op_type.startswith("TreeEnsemble"):
            continue
        lists = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        values = np.array(lists["nodes_values"], np.float32)
        usable = (np.array(lists["nodes_modes"]) != b"LEAF") & np.isfinite(values)
        features = np.array(lists["nodes_featureids"])
        columns = [
            random.choice(np.append(values[usable & (features == i)], x[0, 1]), len(x))
            for i in range(FEATURES)
        ]
        cuts = np.stack(columns, axis=1)
        one = random.integers(FEATURES, size=(len(x), 1)) == np.arange(FEATURES)
        parts += [cuts, np.where(one, cuts, x)]
    return np.concatenate(parts)


def predict(recipe: Recipe, estimator: Any, x: Array) -> list[Array]:
    """What the outputs of the export stand for."""
    if not recipe.classes:
        return [estimator.predict(x)[:, None]]
    if hasattr(estimator, "predict_proba"):
        return [estimator.predict(x), estimator.predict_proba(x)]
    scores = estimator.decision_function(x)
    return [
        estimator.predict(x),
        scores if scores.ndim == 2 else np.c_[scores, -scores],
    ]


def run_onnxruntime(model: onnx.ModelProto, x: Array) -> list[Array]:
    import onnxruntime

    onnxruntime.set_default_logger_severity(3)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return [
        np.array([list(row.values()) for row in y]) if isinstance(y, list) else y
        for y in session.run(None, {"X": x})
    ]


def run_gcomp(
    gcomp: Path, flags: list[str], model: onnx.ModelProto, x: Array
) -> list[Array]:
    """The outputs, with each position of a string replaced by that string."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        onnx.save(model, folder / "model.onnx")
        np.save(folder / "x.npy", x)
        source = ["model.onnx", "--shape", f"X={len(x)},{FEATURES}", *flags]
        for command in [
            [*source, "-o", "model.o"],
            ["run", *source, "--input", "X=x.npy", "--save", "."],
        ]:
            subprocess.check_output([gcomp, *command], cwd=folder)
        outputs = [np.load(folder / f"{y.name}.npy") for y in model.graph.output]
        first = model.graph.output[0].name.upper()
        listed = re.search(f"_{first}_LABELS (.*)", (folder / "model.h").read_text())
    if listed:
        outputs[0] = np.array(re.findall('"(.*?)"', listed[1]))[outputs[0]]
    return outputs


def find_equal_rows(actual: list[Array], expected: list[Array]) -> Array:
    scores = expected[-1]
    errors = np.abs(actual[-1] - scores).max(axis=1)
    equal: Array = errors <= TOLERANCE * np.abs(scores).max()
    return equal & (actual[0] == expected[0]) if len(expected) > 1 else equal


def check(name: str, gcomp: Path, flags: list[str]) -> tuple[bool, str]:
    """Each row must be as in the library. Where the file says otherwise, to which
    ONNX Runtime is the witness, it must be as in the file."""
    recipe = RECIPES[name]
    x, y = make_samples(recipe, 3000)
    estimator, model = train(recipe, x[:2000], y[:2000])
    x = add_hard_rows(recipe, model, x[2000:])
    library, witness = predict(recipe, estimator, x), run_onnxruntime(model, x)
    ours = run_gcomp(gcomp.resolve(), flags, model, x)
    right = find_equal_rows(ours, library)
    lost = ~right & ~find_equal_rows(witness, library) & find_equal_rows(ours, witness)
    detail = f"{right.sum()} of {len(x)} rows"
    if lost.any():
        detail += f"; for {lost.sum()} the file differs from its library"
    return bool((right | lost).all()), detail
