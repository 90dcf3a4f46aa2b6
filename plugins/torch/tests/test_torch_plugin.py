from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest
import torch
from bcgplvm_torch import ConvMapping, TorchMapping
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV
from torch import nn

from bcgplvm import BCGPLVM, load
from bcgplvm.cli import main
from bcgplvm.testing import check_mapping

IMAGES = load_digits().data
Y = IMAGES[:40, 18:24]


def encoder(*middle, width=8):
    return nn.Sequential(nn.Linear(6, width), *middle, nn.Tanh(), nn.Linear(width, 2))


def regularised():
    return encoder(nn.BatchNorm1d(8), nn.Dropout(0.5))


def tied():
    layer = nn.Linear(8, 8)
    return encoder(layer, nn.Tanh(), layer)


def with_a_spare_parameter():
    module = encoder()
    module.spare = nn.Parameter(torch.ones(3))
    return module


def quick(mapping, **settings):
    return BCGPLVM(mapping=mapping, **{"init": "random", "max_iter": 5, "tol": 0} | settings)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # these fits are cut short


def test_the_named_mappings_keep_the_contract():
    assert check_mapping(TorchMapping(n_hidden=5, n_layers=3)) is None
    assert check_mapping(ConvMapping(height=3, n_channels=2, n_hidden=5), IMAGES[:30, :24]) is None


@pytest.mark.parametrize(
    "build", [regularised, tied, with_a_spare_parameter, lambda: encoder(nn.LazyLinear(8))]
)
def test_any_module_keeps_the_contract(build):
    assert check_mapping(TorchMapping(build())) is None


def test_the_users_module_and_generator_are_left_alone():
    module = regularised()
    before, generator = deepcopy(module.state_dict()), torch.get_rng_state()
    for mapping in TorchMapping(module), "torch":
        quick(mapping).fit(Y).transform(Y)
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert module.training
    assert all(parameter.grad is None for parameter in module.parameters())
    assert torch.equal(torch.get_rng_state(), generator)


def test_the_seed_alone_decides_a_fit():
    first = quick("torch").fit_transform(Y)
    torch.manual_seed(1)
    with torch.no_grad():
        np.testing.assert_array_equal(quick("torch").fit_transform(Y), first)
    assert not np.allclose(quick("torch", random_state=1).fit_transform(Y), first)


def test_pretrained_weights_are_the_start_and_frozen_ones_stay():
    module = encoder().double()
    module[0].requires_grad_(False)
    centred = Y - Y.mean(0)
    expected = module(torch.tensor(centred / centred.std())).detach()
    np.testing.assert_allclose(quick(TorchMapping(module), max_iter=0).fit_transform(Y), expected)
    assert set(quick(TorchMapping(module)).fit(Y).model_.params["mapping"]) == {
        "2.weight",
        "2.bias",
    }


def test_threads_with_different_weights_do_not_mix():
    mapping = TorchMapping(regularised())
    weights, fixed = mapping.init(Y, Y[:, :2], np.random.default_rng(0))
    H = mapping.prepare(fixed, Y)

    def evaluate(factor):
        X, back = mapping.forward({name: factor * w for name, w in weights.items()}, H)
        return np.concatenate([X, *back(X).values()], axis=None)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(evaluate, range(40)))
    np.testing.assert_allclose(together, list(map(evaluate, range(40))), rtol=1e-12)


def test_a_custom_module_is_loaded_by_passing_it_in(tmp_path):
    model = quick(TorchMapping(regularised())).fit(Y)
    model.save(path := tmp_path / "model.npz")
    with pytest.raises(ValueError, match=r"Sequential.*load\(path, mapping="):
        load(path)
    untrained = TorchMapping(regularised())
    np.testing.assert_array_equal(load(path, mapping=untrained).transform(Y), model.transform(Y))
    with pytest.raises(ValueError, match="not the module that the model was fitted with"):
        load(path, mapping=TorchMapping(encoder(width=9))).transform(Y)


@pytest.mark.parametrize("approximation", ["exact", "fitc", "vfe"])
def test_by_name_on_the_command_line_and_from_the_file(tmp_path, approximation):
    np.save(table := tmp_path / "images.npy", rows := IMAGES[:520])  # more than one chunk
    options = f"--approximation {approximation} --n-inducing 10 --init random --max-iter 2"
    options += " --mapping conv --set mapping__n_channels=2"
    assert not main(["fit", str(table), "--out", str(tmp_path / "out"), *options.split()])
    model = load(tmp_path / "out" / "model.npz")
    assert model.mapping.n_channels == 2
    np.testing.assert_allclose(model.transform(rows), model.embedding_, atol=1e-10)


def test_a_grid_search_over_settings_and_modules():
    grid = [{"mapping__n_hidden": [3]}, {"mapping__module": [encoder()]}]
    search = GridSearchCV(quick("torch"), grid, cv=2, error_score="raise").fit(Y)
    assert len(set(search.cv_results_["mean_test_score"])) == 2


@pytest.mark.parametrize(
    ("mapping", "message"),
    [
        (TorchMapping(nn.Linear(6, 3)), r"n_components=2, but gave \(16, 3\)"),
        (TorchMapping(encoder(nn.BatchNorm1d(8, track_running_stats=False))), "the other rows"),
        (TorchMapping(encoder().requires_grad_(False)), "no parameters to learn"),
        (TorchMapping("resnet"), "module must be a torch.nn.Module"),
        (TorchMapping(n_layers=0), "n_layers"),
        (ConvMapping(), "6 values are not square images"),
        (ConvMapping(height=4), "not images of height 4"),
    ],
)
def test_a_mistake_is_explained(mapping, message):
    with pytest.raises(ValueError, match=message):
        quick(mapping).fit(Y)
