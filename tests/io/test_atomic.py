import csv
import errno
from pathlib import Path

import pandas as pd
import pytest

from kriglet.errors import KrigletError
from kriglet.io.atomic import whole_file, whole_folder, write_csv


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_file_is_replaced_whole_or_left_alone(tmp_path):
    with whole_file(tmp_path / "a") as temporary:
        temporary.write_text("old")
    with pytest.raises(KrigletError, match="a: No space left"), whole_file(tmp_path / "a") as temporary:
        temporary.write_text("new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert contents(tmp_path) == {"a": "old"}
    (tmp_path / "b").touch()
    assert (tmp_path / "a").stat().st_mode == (tmp_path / "b").stat().st_mode


@pytest.mark.parametrize(("name", "message"), [("none/a", "does not exist"), (".", "is a folder")])
def test_impossible_paths(tmp_path, name, message):
    with pytest.raises(KrigletError, match=message), whole_file(tmp_path / name):
        pass


def replace_results(folder):
    with whole_folder(folder, stale=["stale", "absent"]) as staging:
        for name in "ab":
            (staging / name).write_text("new")


@pytest.fixture
def results(tmp_path):
    for name in ("a", "stale", "mine"):
        (tmp_path / name).write_text("old")
    return tmp_path


def test_a_folder_gains_new_files_and_loses_only_stale_ones(results):
    replace_results(results)
    assert contents(results) == {"a": "new", "b": "new", "mine": "old"}


@pytest.mark.parametrize("failing_move", range(4))
@pytest.mark.parametrize("interrupted", [False, True])
def test_a_failed_move_is_rolled_back(results, monkeypatch, failing_move, interrupted):
    move, count = Path.replace, iter(range(99))

    def failing(source, target):
        if next(count) != failing_move:
            return move(source, target)
        if interrupted:
            move(source, target)
            raise KeyboardInterrupt
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(Path, "replace", failing)
    with pytest.raises(KeyboardInterrupt if interrupted else KrigletError):
        replace_results(results)
    assert contents(results) == {"a": "old", "stale": "old", "mine": "old"}


def test_failure_leaves_no_new_folder(tmp_path):
    with pytest.raises(ZeroDivisionError), whole_folder(tmp_path / "new" / "deeper"):
        raise ZeroDivisionError
    assert contents(tmp_path) == {}


def test_text_cannot_become_a_formula(tmp_path):
    frame = pd.DataFrame({"=name": ["=1+1", " @x", "-2.5", "a\r=1"], "z": [-1.5, 2, 3, 4]})
    frame["class"] = pd.Categorical(["+a", "b", None, "b"])
    write_csv(frame, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["'=name", "z", "class"],
            ["'=1+1", "-1.5", "'+a"],
            ["' @x", "2.0", "b"],
            ["-2.5", "3.0", ""],
            ["a\r=1", "4.0", "b"],
        ]
    assert frame.iloc[0, 0] == "=1+1"
