"""Files of format version 1, against what the release that wrote them did."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from bcgplvm import load

FIXTURES = Path(__file__).parent / "fixtures"
FILES = sorted(FIXTURES.glob("version_1/*.npz"))
every_kind = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
# The neighbour prior, and the first guess at a gap, are not those of version 1.
UNCHANGED = [p for p in FILES if not re.match("default|gaps_(landmark|dynamics)", p.stem)]
same_objective = pytest.mark.parametrize("path", UNCHANGED, ids=lambda path: path.stem)


def rows_of(model, name):
    rows = model.metadata_[name]
    named = hasattr(model, "feature_names_in_")
    return pd.DataFrame(rows, columns=model.feature_names_in_) if named else rows


def with_its_prior(path):
    model = load(path)
    if model.lengths_ is not None:
        model.set_params(prior__weight=model.n_features_in_ / model.n_components, smoothness=0)
    return model


def test_every_kind_is_there():
    assert len(FILES) == 26


@pytest.mark.parametrize("saved_again", [False, True])
@every_kind
def test_outputs_are_the_same(path, saved_again, tmp_path):
    if saved_again:
        load(path).save(path := tmp_path / "model.npz")
    model = load(path)
    new, wanted = rows_of(model, "new"), model.metadata_["outputs"]
    found = {
        "embedding": model.embedding_,
        "transform": model.transform(new),
        "inverse_transform": model.inverse_transform(wanted["transform"], return_std=True),
        "impute": model.impute(new, return_std=True),
        "score_samples": model.score_samples(new),
        "sample": model.sample(3),
        "noise_variance": model.noise_variance_,
        "relevance": model.relevance_,
    }
    if model.lengths_ is not None:
        found["forecast"] = model.forecast(4, sequence=0, return_std=True)
    assert found.keys() == wanted.keys()
    for name in wanted:
        np.testing.assert_allclose(found[name], wanted[name], rtol=1e-4, atol=1e-5, err_msg=name)


@same_objective
def test_the_objective_and_its_gradient_are_the_same(begin, path):
    model = with_its_prior(path)
    objective, params = begin(model, model.metadata_["rows"], model.lengths_)
    found, wanted = objective.evaluate(params), model.metadata_["evaluation"]
    # On another processor, that release's own sparse values and gradients move by up to 1e-7.
    assert found.log_likelihood == pytest.approx(wanted["log_likelihood"], abs=1e-6)
    assert found.log_prior == pytest.approx(wanted["log_prior"], rel=1e-9)
    pairs = [
        (found.gradients[group.replace("dynamics", "prior")][name], gradient)
        for group, arrays in wanted["gradients"].items()
        for name, gradient in arrays.items()
    ]
    ours, theirs = (np.concatenate(side, axis=None) for side in zip(*pairs, strict=True))
    assert np.linalg.norm(ours - theirs) < 1e-6 * np.linalg.norm(theirs)


@same_objective
def test_a_warm_start_goes_on_as_it_did(path):
    model = with_its_prior(path).set_params(warm_start=True, max_iter=3)
    reached = model.history_[-1]
    model.fit(rows_of(model, "rows"), lengths=model.lengths_)
    assert model.history_[0] >= reached
    np.testing.assert_allclose(model.history_, model.metadata_["resumed"], rtol=1e-4)


@pytest.mark.parametrize("part", [np.s_[:], np.s_[:-5]], ids=["same rows", "fewer rows"])
@pytest.mark.parametrize("path", [p for p in FILES if "free" not in p.stem], ids=lambda p: p.stem)
def test_a_warm_start_keeps_the_map_and_improves_it(path, part):
    model = load(path).set_params(warm_start=True, max_iter=10)
    before, rows = model.embedding_[part], rows_of(model, "rows")[part]
    model.fit(rows, lengths=None if model.lengths_ is None else [18, len(rows) - 18])
    assert model.history_[-1] > model.history_[0]
    assert np.corrcoef(pdist(before), pdist(model.embedding_))[0, 1] > 0.8


@pytest.mark.parametrize("path", FILES[:2], ids=lambda path: path.stem)
def test_a_warm_start_adds_local_noise(path):
    model = load(path).set_params(warm_start=True, max_iter=0, noise="local")
    before, rows = model.embedding_, rows_of(model, "rows")
    with pytest.raises(ValueError, match="shared noise"):
        model.p_values(rows)
    assert model.fit(rows, lengths=model.lengths_).p_values(rows).mean() == pytest.approx(0.5)
    np.testing.assert_allclose(model.embedding_, before, atol=1e-6)


@pytest.mark.parametrize("name", ["exact", "sparse"])
def test_the_files_that_came_with_the_release(name):
    model = load(FIXTURES / f"version_1_{name}.npz")
    rows, *wanted = model.metadata_["rows and outputs"]
    latent = model.transform(rows)
    back = model.inverse_transform(latent, return_std=True)
    found = [latent, *back, model.impute(rows), model.score_samples(rows)]
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
