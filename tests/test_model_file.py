"""Saving and loading."""

import json
import os

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from bcgplvm import BCGPLVM, GPLVM, load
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


def test_a_sparse_model_with_an_mlp_holds_no_rows(curve, tmp_path):
    model = BCGPLVM(mapping="mlp", approximation="vfe", n_inducing=9, max_iter=0)
    model.set_params(noise="shared").fit(curve).save(tmp_path / "m")
    with np.load(tmp_path / "m") as archive:
        assert max(archive[name].size for name in archive if name != "header") <= 60 * 2

    model.set_params(noise="local").fit(curve).save(tmp_path / "m")
    with np.load(tmp_path / "m") as archive:
        tables = [archive[name] for name in archive if archive[name].shape[1:] == (5,)]
    rows = (curve - model.mean_) / model.scale_
    assert cdist(np.vstack(tables), rows).min() > 0.01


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
