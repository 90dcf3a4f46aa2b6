"""Saving and loading."""

import json
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from bcgplvm import BCGPLVM, GPLVM, load
from bcgplvm._data.columns import fingerprints
from bcgplvm.kernels import RBF, Bias


def outputs(model, Y):
    latent = model.transform(Y)
    return [latent, *model.inverse_transform(latent, True), model.impute(Y), model.score_samples(Y)]


@pytest.fixture
def saved(curve, tmp_path):
    BCGPLVM(max_iter=0).fit(curve).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


@pytest.mark.parametrize("approximation", ["exact", "vfe", "fitc"])
@pytest.mark.parametrize("mapping", [None, "auto", "kernel", "lowrank", "mlp", "linear"])
def test_a_loaded_model_is_the_same_model(curve, tmp_path, mapping, approximation):
    curve[5:9, 2] = np.nan
    frame = pd.DataFrame(curve, columns=list("abcdé"))
    model = (BCGPLVM(mapping=mapping) if mapping else GPLVM()).set_params(
        kernel=RBF(ard=True) + Bias(), approximation=approximation, n_inducing=np.int64(9)
    )
    model.set_params(prior="dynamics", standardise=True, max_iter=5, tol=0).fit(frame)
    model.metadata_["note"] = ("kept", [1, None])
    model.save(tmp_path / "no suffix")
    loaded = load(tmp_path / "no suffix")

    assert repr(loaded).replace("=9", "=np.int64(9)").split() == repr(model).split()
    np.testing.assert_equal(outputs(loaded, frame), outputs(model, frame))
    np.testing.assert_equal(loaded.forecast(3, return_std=True), model.forecast(3, return_std=True))
    assert vars(loaded).keys() == vars(model).keys()
    for name in (name for name in vars(model) if name.endswith("_") and name != "model_"):
        np.testing.assert_equal(getattr(loaded, name), getattr(model, name))
    resumed = [each.set_params(warm_start=True).fit(frame).history_ for each in (model, loaded)]
    np.testing.assert_allclose(*resumed, rtol=1e-6)


def tables_in(path, n_columns):
    """Every array of a model file that has so many columns."""
    with np.load(path) as archive:
        return [archive[name] for name in archive if archive[name].shape[1:] == (n_columns,)]


def file_of(model, Y, path, lengths=None):
    model.set_params(max_iter=3, tol=0).fit(Y, lengths=lengths).save(path)
    return load(path).model_


SPARSE = {"n_inducing": 9, "noise": "shared"}


@pytest.mark.parametrize(
    ("model", "read"),
    [
        (GPLVM(noise="shared"), lambda m: m.posterior.Y),
        (BCGPLVM(mapping="kernel", **SPARSE), lambda m: m.outset.fixed["centres"] / m.units.common),
        (
            BCGPLVM(mapping="lowrank", **SPARSE),
            lambda m: m.outset.fixed["centres"] / m.units.common,
        ),
        (BCGPLVM(mapping="mlp", prior="dynamics", n_inducing=9), lambda m: m.recording.values),
    ],
    ids=["exact", "kernel", "lowrank", "sequences"],
)
def test_files_that_hold_the_rows_as_they_are(curve, tmp_path, model, read):
    saved = file_of(model, curve, tmp_path / "m")
    np.testing.assert_allclose(saved.units.restored(read(saved)), curve, atol=1e-6)


@pytest.mark.parametrize("n_columns", [5, 130])
def test_one_linear_solve_recovers_the_landmarks(tmp_path, n_columns):
    Y = np.random.default_rng(0).normal(size=(300, 2)) @ np.cos(np.outer([1, 2], range(n_columns)))
    Y = np.sin(Y) + np.random.default_rng(1).normal(scale=0.05, size=Y.shape)
    saved = file_of(BCGPLVM(**SPARSE), Y, tmp_path / "m")
    axes, landmarks = saved.outset.fixed["axes"], saved.outset.fixed["landmarks"]
    rows = saved.units.restored(landmarks @ np.linalg.pinv(axes) / saved.units.common)
    pca = PCA(min(n_columns, 100), random_state=0).fit(Y)
    np.testing.assert_allclose(rows, pca.inverse_transform(pca.transform(Y)), atol=1e-5)


@pytest.mark.parametrize("mapping", ["mlp", "linear", None])
def test_files_that_hold_no_rows(curve, tmp_path, mapping):
    model = BCGPLVM(mapping=mapping, **SPARSE) if mapping else GPLVM(**SPARSE)
    file_of(model, curve, tmp_path / "m")
    with np.load(tmp_path / "m") as archive:
        assert max(archive[name].size for name in archive if name != "header") <= 60 * 2
    assert np.abs(model.inverse_transform(model.embedding_) - curve).max() > 0.05


def test_local_noise_holds_only_what_approximates_the_rows(curve, tmp_path):
    saved = file_of(BCGPLVM(mapping="mlp", n_inducing=9), curve, tmp_path / "m")
    rows = saved.units.scaled(curve)
    assert cdist(np.vstack(tables_in(tmp_path / "m", 5)), rows).min() > 0.01
    assert np.isin(fingerprints(rows), saved.predictive.verdicts.prints).all()


def test_a_pickle_holds_no_more_than_a_file(curve):
    model = BCGPLVM(mapping="mlp", n_inducing=9, max_iter=0).fit(curve)
    pickled = pickle.dumps(model)
    for rows in curve, model.model_.units.scaled(curve):
        assert not any(row.tobytes() in pickled for row in rows)


def rewrite(path, change_header=None, **members):
    with np.load(path) as archive:
        arrays = dict(archive)
    text = bytes(arrays["header"]).decode()
    text = change_header(text) if change_header else text
    np.savez(path, **arrays | {"header": np.frombuffer(text.encode(), np.uint8)} | members)


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 0xFF
    path.write_bytes(content)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-100]),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_text("a,b\n1,2\n"),
        lambda path: np.savez(path, weights=np.eye(2)),
        lambda path: rewrite(path, lambda text: text.replace('"anchors"', '"other"')),
        lambda path: rewrite(path, lambda text: json.dumps([1])),
        flip_a_byte,
    ],
)
def test_a_damaged_or_foreign_file(saved, spoil):
    spoil(saved)
    with pytest.raises(ValueError, match=r"model\.npz is not a bcgplvm model file"):
        load(saved)


def test_a_newer_file(saved):
    rewrite(saved, lambda text: text.replace('"version": 2', '"version": 3'))
    with pytest.raises(ValueError, match=r"version 3.*Upgrade"):
        load(saved)


def test_loading_runs_no_code(saved, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (tmp_path / "ran",)

    rewrite(saved, lambda text: text.replace('"name": "rbf"', '"name": "os:getcwd"'))
    with pytest.raises(ValueError, match="No kernel named 'os:getcwd'"):
        load(saved)
    rewrite(saved, array_0=np.array([Trap()]))
    with pytest.raises(ValueError, match="not a bcgplvm model file"):
        load(saved)
    assert not (tmp_path / "ran").exists()


def test_a_full_disk_leaves_the_old_file(saved, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    model, before = load(saved), saved.read_bytes()
    model.metadata_["changed"] = True
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
