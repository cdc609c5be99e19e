"""Trains and exports the pipeline, and writes flowers with its answers for them."""

import sys
from pathlib import Path

import numpy as np
from skl2onnx import to_onnx
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

model_path, flowers_path, answers_path = map(Path, sys.argv[1:])
iris = load_iris()
x, names = iris.data.astype(np.float32), iris.target_names[iris.target]
pipeline = make_pipeline(SimpleImputer(), RandomForestClassifier(random_state=0))
pipeline.fit(x, names)
model_path.write_bytes(to_onnx(pipeline, x[:1]).SerializeToString())

# Every third flower lacks a measurement.
x[::3, 2] = np.nan
np.savetxt(flowers_path, x, "%g")
answers = zip(pipeline.predict(x), pipeline.predict_proba(x).max(axis=1))
answers_path.write_text("".join(f"{name} {chance:.2f}\n" for name, chance in answers))
