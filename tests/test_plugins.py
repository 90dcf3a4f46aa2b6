"""Plugins as a stranger ships them: installed beside the package, and found by name alone."""

import ast
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV

from bcgplvm import BCGPLVM, load, registry
from bcgplvm.cli import main
from bcgplvm.parts import DEFINED
from bcgplvm.testing import check_optimiser, check_prior, check_start

PLUGINS = Path(__file__).parents[1] / "plugins"
LIKELIHOODS = ["exact", "fitc", "vfe"]
NAMES = {
    "mapping": "squash",
    "kernel": "cauchy",
    "optimiser": "descent",
    "prior": "spring+gaussian",
    "init": "columns",
}
QUICK = {"n_inducing": 10, "max_iter": 10, "tol": 0}

PROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"

[project]
name = "stranger"
version = "1.2.3"

[project.entry-points]
"bcgplvm.kernels" = { cauchy = "stranger:Cauchy" }
"bcgplvm.mappings" = { squash = "stranger:Squash" }
"bcgplvm.optimisers" = { descent = "stranger:Descent" }
"bcgplvm.priors" = { spring = "stranger:Spring" }
"bcgplvm.starts" = { columns = "stranger:Columns" }
"""

SOURCE = '''
import numpy as np

from bcgplvm import Mapping, Optimiser, Prior, Start
from bcgplvm.kernels import Stationary
from bcgplvm.optimisers import Result


class Cauchy(Stationary):
    """A kernel with heavy tails."""

    def profile(self, r2):
        return 1 / (1 + r2), -1 / (1 + r2) ** 2


class Squash(Mapping):
    """A projection of squashed columns."""

    gain: float = 1.0

    def init(self, Y, X0, rng):
        return {"W": rng.normal(size=(Y.shape[1], X0.shape[1]))}, {"scale": Y.std()}

    def prepare(self, fixed, Y):
        return np.tanh(self.gain * Y / fixed["scale"])

    def forward(self, weights, H):
        return H @ weights["W"], lambda dX: {"W": H.T @ dX}


class Spring(Prior):
    """A pull towards the start."""

    stiffness: float = 1.0

    def init(self, Y, X0, rng):
        return {}, {"X0": X0}

    def log_density(self, params, fixed, X):
        offsets = X - fixed["X0"]
        return -self.stiffness * np.sum(offsets**2) / 2, {}, -self.stiffness * offsets


class Columns(Start):
    """The first columns."""

    def __call__(self, Y, n_components, rng):
        return Y[:, :n_components] / Y.std()


class Descent(Optimiser):
    """Steepest descent."""

    rate: float = 0.1

    def minimise(self, fun, x0, max_iter, callback=None):
        x, (value, gradient), rate = x0, fun(x0), self.rate
        for _ in range(max_iter):
            trial = x - rate * gradient
            if (found := fun(trial))[0] < value:
                x, (value, gradient), rate = trial, found, 1.2 * rate
            else:
                rate /= 2
            if callback:
                callback(x, value)
        return Result(x, value)
'''

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # these fits are cut short


def python(*arguments, **options):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder into which pip has built and installed the stranger's distribution."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    (source / "pyproject.toml").write_text(PROJECT)
    (source / "stranger.py").write_text(SOURCE)
    offline = "--no-index", "--no-build-isolation", "--disable-pip-version-check"
    python("-m", "pip", "install", *offline, "--target", site, source)
    return site


@pytest.fixture
def on_path(monkeypatch):
    """Puts a folder of distributions in reach, as if this process had started with it."""

    def add(folder):
        monkeypatch.syspath_prepend(folder)
        registry._entries.cache_clear()

    yield add
    registry._entries.cache_clear()


@pytest.fixture
def stranger(site, on_path):
    on_path(site)


@pytest.fixture
def offer(tmp_path, on_path):
    """Lays out a distribution that offers its `Part` as a mapping."""

    def lay_out(distribution, name, source):
        (tmp_path / f"{distribution}.py").write_text(source)
        (record := tmp_path / f"{distribution}-1.0.dist-info").mkdir()
        entry = f"[bcgplvm.mappings]\n{name} = {distribution}:Part\n"
        (record / "entry_points.txt").write_text(entry)
        on_path(tmp_path)

    return lay_out


def listed(capsys, name):
    main(["plugins"])
    out = capsys.readouterr().out
    return [line.split(maxsplit=3) for line in out.splitlines() if line.split()[0] == name], out


def test_the_listing_gives_distribution_version_and_summary(stranger, capsys):
    assert listed(capsys, "descent")[0] == [["descent", "stranger", "1.2.3", "Steepest descent."]]
    assert listed(capsys, "spring")[0] == [
        ["spring", "stranger", "1.2.3", "A pull towards the start."]
    ]
    assert listed(capsys, "columns")[0] == [["columns", "stranger", "1.2.3", "The first columns."]]


def test_installed_parts_pass_their_checks(stranger):
    assert check_optimiser("descent") is check_prior("spring") is check_start("columns") is None


@pytest.mark.parametrize("approximation", LIKELIHOODS)
def test_by_name_in_the_estimator_and_on_the_command_line(stranger, curve, tmp_path, approximation):
    model = BCGPLVM(approximation=approximation, **NAMES, **QUICK)
    model.set_params(mapping__gain=0.5, kernel__ard=True, optimiser__rate=0.2).fit(curve)
    assert model.history_[-1] > model.history_[0]

    np.save(table := tmp_path / "curve.npy", curve)
    options = [f"--{setting}={name}" for setting, name in NAMES.items()]
    options += [f"--set={name}={value}" for name, value in QUICK.items()]
    options += ["--set=mapping__gain=0.5", "--set=kernel__ard=true", "--set=optimiser__rate=0.2"]
    options += [f"--approximation={approximation}", f"--out={tmp_path / 'out'}"]
    assert not main(["fit", str(table), *options])
    loaded = load(tmp_path / "out" / "model.npz")
    assert (loaded.mapping.gain, loaded.kernel.ard, loaded.optimiser.rate) == (0.5, True, 0.2)
    np.testing.assert_allclose(loaded.transform(curve), model.embedding_, atol=1e-6)


@pytest.mark.parametrize("approximation", LIKELIHOODS)
def test_by_name_in_a_grid_search(stranger, curve, approximation):
    grid = {"mapping": ["squash"], "mapping__gain": [0.5, 2], "kernel": ["rbf", "cauchy+bias"]}
    model = BCGPLVM(optimiser="descent", approximation=approximation, **QUICK)
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(curve)
    assert len(set(search.cv_results_["mean_test_score"])) == 4
    assert (
        search.best_estimator_.model_.choices.mapping.gain == search.best_params_["mapping__gain"]
    )


def test_another_process_loads_identical_outputs(stranger, site, curve, tmp_path):
    expected = []
    for approximation in LIKELIHOODS:
        model = BCGPLVM(approximation=approximation, **NAMES, **QUICK).fit(curve)
        model.save(tmp_path / f"{approximation}.npz")
        X = model.transform(curve)
        expected.append(np.hstack([X, *model.inverse_transform(X, return_std=True)]).tolist())
    np.save(tmp_path / "curve.npy", curve)
    program = f"""
import numpy as np, bcgplvm
outputs = []
for name in {LIKELIHOODS}:
    model = bcgplvm.load(name + ".npz")
    X = model.transform(np.load("curve.npy"))
    outputs.append(np.hstack([X, *model.inverse_transform(X, return_std=True)]).tolist())
print(outputs)
"""
    printed = python("-c", program, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)})
    assert json.loads(printed) == expected


@pytest.mark.parametrize("setting", ["mapping", "kernel", "prior"])
def test_a_missing_plugin_is_named(stranger, site, curve, tmp_path, setting):
    BCGPLVM(**{setting: NAMES[setting]}, **QUICK).fit(curve).save(path := tmp_path / "model.npz")
    name, _, _ = NAMES[setting].partition("+")
    sys.path.remove(str(site))
    registry._entries.cache_clear()
    with pytest.raises(ValueError, match=f"No {setting} named '{name}' is installed"):
        load(path)


def test_a_plugin_installed_while_python_runs_is_found(site, on_path, curve):
    BCGPLVM(**QUICK).fit(curve)
    sys.path.append(str(site))
    try:
        assert (
            type(BCGPLVM(mapping="squash", **QUICK).fit(curve).model_.choices.mapping).__name__
            == "Squash"
        )
    finally:
        sys.path.remove(str(site))


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("import its_dependency", "ModuleNotFoundError: No module named 'its_dependency'"),
        ("class Part(", "SyntaxError"),
        ("Other = 1", "has no attribute 'Part'"),
    ],
)
def test_a_broken_plugin_shows_its_own_error(offer, curve, capsys, monkeypatch, source, error):
    monkeypatch.delitem(sys.modules, "ruined", raising=False)
    offer("ruined", "ruin", source)
    with pytest.raises(ImportError, match=f"'ruin' from ruined failed to load: .*{error}"):
        BCGPLVM(mapping="ruin").fit(curve)
    lines, out = listed(capsys, "mlp")
    assert error in out
    assert lines[0][1] == "bcgplvm"


def test_a_plugin_that_nobody_asks_for_is_never_imported(offer, curve, tmp_path):
    offer("bystander", "unasked", "raise SystemExit('imported')")
    model = BCGPLVM(mapping="linear", **QUICK).fit(curve)
    model.save(path := tmp_path / "model.npz")
    np.testing.assert_array_equal(load(path).transform(curve), model.transform(curve))
    assert "bystander" not in sys.modules


@pytest.mark.parametrize(
    "text", [b"[console_scripts]\ntool = a:b\ntool = a:c\n", b"no section\n", b"[caf\xe9]\n"]
)
def test_a_strangers_metadata_and_a_path_object_do_no_harm(tmp_path, on_path, curve, text):
    (record := tmp_path / "unrelated-1.0.dist-info").mkdir()
    (record / "entry_points.txt").write_bytes(text)
    on_path(tmp_path)
    sys.path.insert(0, tmp_path)
    assert BCGPLVM(**QUICK).fit(curve).n_iter_ == 10


def test_a_plugin_of_the_wrong_kind_is_told_what_to_subclass(offer, curve):
    offer("confused", "odd", "from bcgplvm.kernels import RBF as Part")
    with pytest.raises(
        ImportError, match=r"from confused must name a subclass of bcgplvm\.Mapping"
    ):
        BCGPLVM(mapping="odd").fit(curve)


def test_two_plugins_with_one_name_are_both_named(offer, curve, capsys):
    for distribution in "castor", "pollux":
        offer(distribution, "twin", "from bcgplvm.mappings import LinearMapping as Part")
    with pytest.raises(ValueError, match="castor and pollux each offer a mapping named 'twin'"):
        BCGPLVM(mapping="twin").fit(curve)
    assert [line[1] for line in listed(capsys, "twin")[0]] == ["castor", "pollux"]
    assert BCGPLVM(mapping="linear", **QUICK).fit(curve).n_iter_ == 10


@pytest.mark.parametrize(
    ("setting", "choices"),
    [("mapping", "mlp.*squash"), ("kernel", "cauchy.*rbf"), ("optimiser", "descent.*lbfgs")],
)
def test_an_unknown_name_lists_the_choices(stranger, curve, setting, choices):
    with pytest.raises(ValueError, match=f"No {setting} named 'nope'.*choose from: .*{choices}"):
        BCGPLVM(**{setting: "nope"}).fit(curve)


def run_as_a_cell(class_name, module="__main__"):
    exec(SOURCE.replace("Squash", class_name), namespace := {"__name__": module})
    return namespace[class_name]


@pytest.mark.parametrize("approximation", LIKELIHOODS)
def test_a_class_from_a_notebook_needs_no_packaging(curve, tmp_path, approximation):
    mapping = run_as_a_cell("Sketch")(gain=0.5)
    model = BCGPLVM(mapping=mapping, approximation=approximation, **QUICK).fit(curve)
    model.save(path := tmp_path / "model.npz")
    redefined = run_as_a_cell("Sketch")
    run_as_a_cell("Sketch", module="unrelated")
    loaded = load(path)
    assert type(loaded.mapping) is redefined
    np.testing.assert_array_equal(loaded.transform(curve), model.transform(curve))


def test_a_class_that_is_no_longer_defined_is_named(curve, tmp_path):
    cls = run_as_a_cell("Fleeting")
    BCGPLVM(mapping=cls(), **QUICK).fit(curve).save(path := tmp_path / "model.npz")
    del DEFINED["__main__.Fleeting"]  # as in a new process
    with pytest.raises(ValueError, match="Fleeting, which is not an installed plugin"):
        load(path)


@pytest.mark.parametrize("name", ["cylinder", "fourier", "torch"])
def test_the_shipped_plugins_import_only_public_names(name):
    tree = ast.parse((PLUGINS / name / f"bcgplvm_{name}.py").read_text(encoding="utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    ours = [node for node in imports if node.module.startswith("bcgplvm")]
    assert ours
    for node in ours:
        assert {a.name for a in node.names} <= set(importlib.import_module(node.module).__all__)
