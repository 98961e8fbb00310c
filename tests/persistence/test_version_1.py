import json
from pathlib import Path

import pandas as pd
import pytest
from oracles import assert_matches

import kriglet as kg


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parent / "version-1").glob("*.kriglet")), ids=lambda path: path.stem
)
def test_version_1_files_predict_what_they_did(path):
    model, record = kg.load(path), json.loads(path.with_suffix(".json").read_text())
    answers = pd.DataFrame(record["answers"])
    assert_matches(model.predict_points(pd.DataFrame(record["targets"]))[answers.columns], answers)
    assert model.notices_ == record["notices"]
    assert "\nSamples: 60\n" in model.summary()
