"""The commands, as a user types them, against the Python interface."""

import contextlib
import errno
import io
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, manifold

from bcgplvm import BCGPLVM, GPLVM, BayesianGPLVM, load, metrics
from bcgplvm.cli import fit_commands, main
from bcgplvm.optimisers import LBFGS

FEATURES, LATENT = list("abcd"), ["latent_1", "latent_2"]
RESULTS = ["embedding.csv", "embedding.png", "model.npz"]
QUICK = "--max-iter 5"


def curve():
    t = np.linspace(0, 5, 40)
    Y = np.c_[np.cos(t), np.sin(t), np.cos(2 * t), t / 3]
    Y += np.random.default_rng(0).normal(scale=0.03, size=Y.shape)
    frame = pd.DataFrame(Y.round(4), columns=FEATURES)
    return frame.assign(code=[f"{i:03}" for i in range(40)], kind=np.where(t < 2, "=early", "late"))


def bcgplvm(line):
    """The status, output and error lines of a command."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main(shlex.split(line))
        except SystemExit as stop:
            status = stop.code
    return status, out.getvalue(), err.getvalue().splitlines()


def succeeds(line):
    status, out, err = bcgplvm(line)
    assert status == 0, err
    return out


def rows(line):
    return pd.read_csv(io.StringIO(succeeds(line)), dtype={"code": str})


def fails(line):
    status, _, err = bcgplvm(line)
    assert status in (1, 2)
    [message] = [line for line in err if not line.startswith("warning: ")]
    assert message.startswith("error: ")
    return message


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    with contextlib.chdir(folder):
        curve().to_csv("curve.csv", index=False)
        return folder, succeeds("fit curve.csv --out map --label kind --id code --max-iter 30")


@pytest.fixture(autouse=True)
def workplace(fitted, tmp_path, monkeypatch):
    """A folder that holds curve.csv and its fit, in map/."""
    shutil.copytree(fitted[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def model(workplace):
    return load("map/model.npz")


@pytest.fixture
def no_picture(monkeypatch):
    """Drawing takes longer than these fits do."""
    monkeypatch.setattr(fit_commands, "save_picture", lambda *args: None)


@pytest.fixture
def no_fit(monkeypatch):
    monkeypatch.setattr(BCGPLVM, "fit", lambda *args, **kwargs: pytest.fail("the fit began"))


@pytest.mark.filterwarnings("ignore:Stopped at max_iter")
def test_fit_writes_what_python_gives(fitted, model):
    assert sorted(os.listdir("map")) == RESULTS
    assert Path("map/embedding.png").read_bytes().startswith(b"\x89PNG")
    embedding = pd.read_csv("map/embedding.csv", dtype={"code": str})
    assert list(embedding) == ["code", "kind", *LATENT]
    assert embedding.code.tolist() == curve().code.tolist()
    assert set(embedding.kind) == {"'=early", "late"}
    Y = curve()[FEATURES]
    np.testing.assert_allclose(embedding[LATENT], BCGPLVM(max_iter=30).fit(Y).embedding_, atol=1e-6)
    assert list(model.feature_names_in_) == FEATURES
    assert "early" not in repr(model.metadata_)

    report = " ".join(fitted[1].split())
    trust = manifold.trustworthiness(Y, model.embedding_, n_neighbors=12)
    errors = metrics.nearest_neighbour_errors(model.embedding_, curve().kind)
    assert f"errors {errors} of 40 trustworthiness {trust:.3f}" in report


def test_options_reach_the_model(no_picture):
    succeeds(
        f"fit curve.csv -o new {QUICK} --set mapping__n_hidden=7 --mapping mlp --kernel rbf+linear "
        "--optimiser scg --approximation fitc --n-inducing 8 --prior none --init random --seed 3 "
        "--n-components 3 --standardise"
    )
    model = load("new/model.npz")
    expected = {"optimiser": "scg", "approximation": "fitc", "n_inducing": 8, "prior": None}
    expected |= {"init": "random", "random_state": 3, "mapping__n_hidden": 7}
    assert expected.items() <= model.get_params().items()
    assert model.embedding_.shape == (40, 3)
    np.testing.assert_allclose(model.scale_, curve()[FEATURES].std(ddof=0))


def test_mapping_none_is_the_free_model_and_can_be_resumed(no_picture):
    succeeds(f"fit curve.csv -o new {QUICK} --mapping none")
    succeeds(f"fit curve.csv -o new {QUICK} --mapping none --resume new")
    assert type(load("new/model.npz")) is GPLVM


def test_demo_runs_twice_with_no_destination(monkeypatch, no_picture):
    digits = datasets.load_digits()
    digits.data, digits.target = digits.data[:60], digits.target[:60]
    monkeypatch.setattr(datasets, "load_digits", lambda: digits)
    assert "nearest-neighbour errors" in succeeds(f"demo {QUICK}")
    assert succeeds(f"demo {QUICK} --quiet") == ""
    first, second = (
        pd.read_csv(f"{name}/embedding.csv") for name in ("digits-map", "digits-map-2")
    )
    pd.testing.assert_frame_equal(first, second)
    assert first.label.tolist() == digits.target.tolist()
    succeeds("plot digits-map --html page.html")
    assert '"shape":[8,8,1]' in Path("page.html").read_text(encoding="utf-8")


def test_transform_matches_columns_by_name(model):
    curve()[::-1].assign(extra=1.5).sort_index(axis=1, ascending=False).to_csv("new.csv", sep=";")
    result = rows("transform map new.csv")
    assert list(result) == ["Unnamed: 0", "kind", "extra", "code", *LATENT]
    np.testing.assert_allclose(result[LATENT], model.embedding_[::-1], atol=1e-8)
    curve().drop(columns="b").to_csv("new.csv")
    assert "needs 'b'" in fails("transform map new.csv")


def test_arrays_go_in_and_out(no_picture, model):
    np.save("curve.npy", curve()[FEATURES].to_numpy())
    status, _, err = bcgplvm("transform map/model.npz curve.npy -o deep/X.npy")
    assert (status, len(err)) == (0, 1)
    assert err[0].startswith("warning: curve.npy has no header")
    np.testing.assert_allclose(np.load("deep/X.npy"), model.embedding_, atol=1e-8)
    expected = model.inverse_transform(model.embedding_)
    np.testing.assert_allclose(rows("reconstruct map deep/X.npy"), expected, atol=1e-6)

    succeeds(f"fit curve.npy {QUICK}")
    result = rows("transform curve-map curve.csv")
    np.testing.assert_allclose(result[LATENT], load("curve-map/model.npz").embedding_, atol=1e-8)
    assert "takes 4 columns, but there are 2" in fails("transform curve-map deep/X.npy")


@pytest.mark.parametrize("table", ["curve.csv", "map/embedding.csv"])
def test_reconstruct_takes_data_or_latent_points(model, table):
    result = rows(f"reconstruct map {table} --std")
    assert list(result) == ["code", "kind", *FEATURES, *(f"{name}_std" for name in FEATURES)]
    expected = np.hstack(model.inverse_transform(model.embedding_, return_std=True))
    np.testing.assert_allclose(result.iloc[:, 2:], expected, atol=1e-6)


def test_reconstruct_asks_about_a_table_that_holds_both():
    curve().assign(latent_1=0.5, latent_2=0.5).to_csv("both.csv", index=False)
    assert "--from" in fails("reconstruct map both.csv")
    assert rows("reconstruct map both.csv --from data").a.nunique() == 40
    assert "has 'a', 'b', 'c', 'd' already" in fails("reconstruct map both.csv --from latent")


def test_impute_score_and_sample(model):
    gappy = curve()
    gappy.loc[::3, "b"] = np.nan
    gappy.to_csv("gappy.csv", index=False, na_rep="NA")
    np.testing.assert_allclose(
        rows("impute map gappy.csv")[FEATURES], model.impute(gappy[FEATURES])
    )
    scores = model.score_samples(gappy[FEATURES])
    np.testing.assert_allclose(rows("score map gappy.csv").log_density, scores)
    succeeds("sample map -n 3 --seed 4 -o drawn.tsv")
    np.testing.assert_allclose(pd.read_table("drawn.tsv"), model.sample(3, random_state=4))


def test_a_slip_is_named_by_fit_and_found_by_score():
    table = curve().rename(columns={"c": "=c"})
    table.loc[6, "=c"] = -999
    table.to_csv("slip.csv", index=False)
    status, _, err = bcgplvm(f"fit slip.csv -o slip {QUICK} --id code --label kind")
    [warning] = [line for line in err if "--max-iter" not in line]
    assert status == 0
    assert warning.endswith(": row 7, column '=c'.")

    scores = rows("score slip slip.csv")
    assert list(scores) == ["code", "kind", "log_density", "p_value", "oddest_column"]
    np.testing.assert_allclose(scores.p_value, load("slip/model.npz").p_values(table.iloc[:, :4]))
    assert (scores.p_value.idxmin(), scores.oddest_column[6]) == (6, "'=c")


def test_shared_noise_scores_by_density_alone():
    succeeds(f"fit curve.csv -o shared {QUICK} --noise shared")
    status, out, err = bcgplvm("score shared curve.csv")
    assert (status, out.splitlines()[0]) == (0, "code,kind,log_density")
    assert "noise='local'" in err[-1]


def test_sequences_and_forecast():
    succeeds(f"fit curve.csv -o new {QUICK} --sequence kind")
    model = load("new/model.npz")
    assert (model.prior, list(model.lengths_)) == ("dynamics", [16, 24])
    np.testing.assert_allclose(rows("forecast new -n 4"), model.forecast(4))
    np.testing.assert_allclose(rows("forecast new -n 4 --sequence 1"), model.forecast(4, 0))
    assert "no sequence 3" in fails("forecast new --sequence 3")
    assert "dynamics" in fails("forecast map")
    curve().sort_values("a").to_csv("mixed.csv", index=False)
    assert "not together" in fails("fit mixed.csv --sequence kind")


def test_frames_are_filled_placed_and_continued_in_time():
    table = curve()
    table.loc[[0, 20, 21], FEATURES] = table.loc[5:8, "b"] = np.nan
    table.to_csv("lost.csv", index=False)
    assert "--sequence" in fails("fit lost.csv")
    assert "--sequence or --prior" in fails("impute map lost.csv --sequence kind")
    succeeds(f"fit lost.csv -o new {QUICK} --sequence kind")
    model, Y = load("new/model.npz"), table[FEATURES]
    filled = rows("impute new lost.csv --sequence kind")
    np.testing.assert_allclose(filled[FEATURES], model.impute(Y, lengths=[16, 24]))
    assert filled.code.equals(table.code)
    latent = rows("transform new lost.csv --sequence kind")[LATENT]
    np.testing.assert_allclose(latent, model.embedding_)

    table[:30].to_csv("recent.csv", index=False)
    paths = rows("forecast new --after recent.csv -n 3 --paths 2 --seed 5")
    wanted = model.forecast(3, after=Y[16:30], n_paths=2, random_state=5)
    np.testing.assert_allclose(paths[FEATURES], np.vstack(wanted))
    assert paths.path.tolist() == [1, 1, 1, 2, 2, 2]
    assert "not allowed" in fails("forecast new --after recent.csv --sequence 1")


@pytest.mark.parametrize("option", ["--sequence", "--prior dynamics"])
def test_an_empty_row_is_a_lost_frame_unless_it_is_padding(option):
    table = curve()[FEATURES]
    table.loc[[0, 20]] = np.nan
    Path("lost.csv").write_text(table.to_csv(index=False) + ",,,\n,,,\n")
    status, _, err = bcgplvm(f"fit lost.csv -o new --max-iter 0 {option}")
    assert (status, err) == (0, ["warning: Skipped 2 empty rows."])
    wanted = load("new/model.npz").impute(table, lengths=[40])
    np.testing.assert_allclose(rows("impute new lost.csv --sequence"), wanted)


def test_plot_finds_the_labels():
    succeeds("plot map/model.npz")
    assert Path("map.png").read_bytes() == Path("map/embedding.png").read_bytes()
    pd.read_csv("map/embedding.csv")[::-1].to_csv("map/embedding.csv", index=False)
    assert "Give --table" in fails("plot map -o other.png --label kind")
    succeeds("plot map --table curve.csv --html page.html")
    assert '"=early"' in Path("page.html").read_text(encoding="utf-8")


def test_columns_that_would_spoil_the_fit_are_named(no_picture):
    curve().assign(serial=np.arange(40) ** 2).to_csv("new.csv")
    assert "'serial' has nearly all the variance" in str(
        bcgplvm(f"fit new.csv {QUICK} --no-standardise")
    )
    assert "variance and" not in str(bcgplvm(f"fit new.csv {QUICK}"))
    curve().assign(notes="").to_csv("new.csv")
    assert "no values in 'notes'" in fails("fit new.csv")


def test_earlier_results_are_replaced_only_when_asked(no_picture):
    before = Path("map/model.npz").read_bytes()
    for line in ("fit curve.csv -o map", "demo -o map", "transform map curve.csv -o curve.csv"):
        assert "--overwrite" in fails(line)
    assert Path("map/model.npz").read_bytes() == before
    succeeds(f"fit curve.csv -o map {QUICK} --overwrite")
    assert Path("map/model.npz").read_bytes() != before


def test_an_unwritable_folder_is_found_before_the_fit(no_fit, monkeypatch):
    assert "Cannot write" in fails("fit curve.csv -o curve.csv/map")

    def denied(path, **options):
        raise PermissionError(errno.EACCES, "Permission denied")

    # Permission bits would not stop the superuser, who runs the tests in many containers.
    monkeypatch.setattr(Path, "touch", denied)
    assert "Permission denied" in fails("fit curve.csv -o new")


def test_ctrl_c_while_the_model_is_being_saved_keeps_it(monkeypatch, no_picture):
    real = os.fsync

    def interrupted_once(descriptor):
        monkeypatch.setattr(os, "fsync", real)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupted_once)
    assert bcgplvm(f"fit curve.csv -o new {QUICK}")[0] == 130
    assert load("new/model.npz").n_iter_ == 5


def test_a_fit_cut_short_says_how_to_go_on_and_a_resumed_one_keeps_its_scale(no_picture):
    warned = [line for line in bcgplvm(f"fit curve.csv -o new {QUICK}")[2] if "converging" in line]
    assert [line.split()[-2:] for line in warned] == [["--resume", str(Path("new/model.npz"))]]
    assert "cannot change the standardise" in fails("fit curve.csv --resume new --standardise")


def test_ctrl_c_saves_a_model_that_can_be_resumed(monkeypatch):
    minimise = LBFGS.minimise

    def interrupted(self, fun, *args, **kwargs):
        calls = iter(range(6))

        def impatient(x):
            if next(calls, None) is None:
                raise KeyboardInterrupt
            return fun(x)

        return minimise(self, impatient, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(LBFGS, "minimise", interrupted)
        status, _, err = bcgplvm("fit curve.csv -o new --label kind --id code --init pca")
    assert status == 130
    assert f"--resume {Path('new/model.npz')}" in err[-1]
    assert sorted(os.listdir("new")) == RESULTS
    stopped = load("new/model.npz")

    succeeds("fit curve.csv -o new --resume new/model.npz --max-iter 40")
    resumed = load("new/model.npz")
    assert resumed.log_likelihood_ > stopped.log_likelihood_
    assert (resumed.init, resumed.metadata_["label"]) == ("pca", "kind")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit absent.csv", "absent.csv: No such file"),
        ("fit map", "folder"),
        ("fit curve.ods", "Use CSV"),
        ("sample map -o rows.json", "rows.json: .json files are not supported"),
        ("sample map -o rows.xlsx.gz", "not written"),
        ("fit curve.csv --sheet 1", "for a workbook"),
        ("fit curve.csv --kind a=whole", "'a' are not whole"),
        ("fit curve.csv --kind a=integer", "'whole'"),
        ("fit curve.csv --kind code=real --id code", "not fitted"),
        ("fit curve.csv --label colour", "no column 'colour'"),
        ("fit curve.csv --mapping mpl", "mlp"),
        ("fit curve.csv --mapping mlp --set mapping__hidden=5", "n_hidden"),
        ("fit curve.csv --set n_hidden", "NAME=VALUE"),
        ("fit curve.csv --max-iter many", "max_iter"),
        ("fit curve.csv --encoding klingon", "klingon"),
        ("fit map/embedding.csv --id latent_1", "'latent_1' already"),
        ("transform curve.csv curve.csv", "curve.csv"),
        ("plot map --dimensions 1 3", "from 1 to 2"),
        ("sample map -n 0", "whole number"),
        ("demo iris", "vowels"),
    ],
)
def test_an_error_is_one_line_and_leaves_nothing(line, cause):
    assert cause in fails(line)
    assert sorted(os.listdir()) == ["curve.csv", "map"]


def test_plugins():
    listing = " ".join(succeeds("plugins").split())
    assert "mappings" in listing
    assert "mlp bcgplvm " in listing


def test_help_imports_nothing_heavy():
    code = "import sys; from bcgplvm.cli import main; main([]); print('numpy' in sys.modules)"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "reconstruct" in out.stdout
    assert out.stdout.split()[-1] == "False"


@pytest.mark.filterwarnings("ignore:Stopped at max_iter")
def test_a_bayesian_fit_with_views_gives_what_python_does():
    options = "--label kind --id code --n-components 2 --n-inducing 6 --view a,3 --view b:b"
    report = succeeds(f"fit curve.csv --out bayes {options} {QUICK}")
    assert "relevance, view 3" in report
    model = BayesianGPLVM(2, n_inducing=6, max_iter=5, views=[["a", "c"], ["b"], ["d"]])
    wanted = np.hstack([model.fit_transform(curve()[FEATURES]), model.embedding_std_])
    for table in pd.read_csv("bayes/embedding.csv"), rows("transform bayes curve.csv --std"):
        np.testing.assert_allclose(table[[*LATENT, "latent_1_std", "latent_2_std"]], wanted)
    assert list(rows("reconstruct bayes bayes/embedding.csv"))[-4:] == FEATURES
    succeeds("plot bayes --ellipses")
    succeeds(f"fit curve.csv --id code --resume bayes --out bayes {QUICK}")
    assert load("bayes/model.npz").lower_bound_ > model.lower_bound_


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("transform map curve.csv --std", "fitted with --bayesian"),
        ("plot map --ellipses", "fitted with --bayesian"),
        ("fit curve.csv --resume map --bayesian", "not a Bayesian model"),
        ("fit curve.csv --view a:z", "no column 'z'"),
        ("fit curve.csv --view a:c --view c", "'c' is in 2"),
    ],
)
def test_a_misplaced_bayesian_option_is_named(line, words):
    assert words in fails(line)
