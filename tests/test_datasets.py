"""Downloads, against a server on loopback, and the loaders, against published facts."""

import hashlib
import os
import runpy
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from bcgplvm._io import downloads
from bcgplvm.datasets import (
    DataUnavailableError,
    load_dog_walk,
    load_oil,
    load_silhouettes,
    load_stick,
    load_vowels,
    load_wifi,
)

CONTENT = b"0123456789" * 1000
data_fetch = runpy.run_path(str(Path(__file__).parents[1] / "data_fetch.py"))["main"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(self.server.first.pop() if self.server.first else self.server.status)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """Send downloads to a loopback port on which nothing listens."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("BCGPLVM_MIRROR", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(time, "sleep", lambda seconds: None)  # between attempts
        yield


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BCGPLVM_DATA", str(tmp_path / "data"))
    return tmp_path / "data"


@pytest.fixture
def server(offline, folder, monkeypatch):
    """Serve the one file of a data set called "toy"."""
    source = downloads.Source("Credit to its makers.", {"toy": hashlib.sha256(CONTENT).hexdigest()})
    monkeypatch.setitem(downloads.SOURCES, "toy", source)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.body = [], 200, CONTENT
        server.first = []
        monkeypatch.setenv("BCGPLVM_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_file_is_downloaded_once_and_credited(server, folder, capsys):
    assert downloads.fetch("toy") == downloads.fetch("toy") == folder
    assert (folder / "toy").read_bytes() == CONTENT
    assert server.requests == ["/toy"]
    assert capsys.readouterr().err.count("Credit to its makers.") == 1


@pytest.mark.parametrize(
    ("status", "body"),
    [(200, CONTENT[:4000]), (200, CONTENT[::-1]), (404, CONTENT)],
    ids=["cut", "corrupt", "absent"],
)
def test_a_failed_download_leaves_nothing_and_can_be_repeated(server, folder, status, body):
    server.status, server.body = status, body
    with pytest.raises(DataUnavailableError, match="Could not download toy"):
        downloads.fetch("toy")
    assert os.listdir(folder) == []
    server.status, server.body = 200, CONTENT
    assert (downloads.fetch("toy") / "toy").read_bytes() == CONTENT


def test_a_download_is_tried_again_and_follows_the_umask(server, folder, tmp_path):
    server.first = [503, 429]
    downloads.fetch("toy")
    assert server.requests == ["/toy"] * 3
    (tmp_path / "ordinary").touch()
    assert (folder / "toy").stat().st_mode == (tmp_path / "ordinary").stat().st_mode


@pytest.mark.parametrize(("status", "words"), [(404, "404 Not Found"), (429, "429 Too Many")])
def test_a_refusal_gives_its_status(server, status, words):
    server.status = status
    with pytest.raises(DataUnavailableError, match=words):
        downloads.fetch("toy")


def test_a_folder_that_holds_the_files_is_only_read(server, folder):
    folder.mkdir()
    (folder / "toy").write_bytes(CONTENT)
    os.utime(folder, (0, 0))
    downloads.fetch("toy")
    assert server.requests == []
    assert folder.stat().st_mtime == 0


def test_a_wrong_file_in_the_users_folder_is_left_alone(server, folder):
    folder.mkdir()
    (folder / "toy").write_text("mine")
    with pytest.raises(DataUnavailableError, match="wrong hash"):
        downloads.fetch("toy")
    assert (folder / "toy").read_text() == "mine"


def test_a_damaged_file_in_the_cache_is_fetched_again(server, tmp_path, monkeypatch):
    monkeypatch.delenv("BCGPLVM_DATA")
    monkeypatch.setattr(downloads.pooch, "os_cache", lambda name: tmp_path)
    (tmp_path / "toy").write_bytes(CONTENT[:10])
    assert (downloads.fetch("toy") / "toy").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("load", "file"),
    [(load_stick, "run1.txt"), (load_vowels, "jon_vowel_data.mat"), (load_oil, "3Class.mat")],
)
def test_with_no_network_a_loader_says_what_to_fetch_and_where_to_put_it(folder, load, file):
    with pytest.raises(DataUnavailableError) as caught:
        load()
    assert f"{os.environ['BCGPLVM_MIRROR']}/{file} and put it in {folder}" in str(caught.value)


def test_data_fetch_shows_credits_and_goes_on_after_a_failure(server, folder, capsys):
    assert data_fetch(["toy"]) == 0
    assert "Credit to its makers." in capsys.readouterr().out
    assert data_fetch(["oil", "tyo", "toy"]) == 1
    out, err = capsys.readouterr()
    assert f"toy in {folder}" in out
    assert "3Class.mat (wrong hash)" in err
    assert "Choose from: stick, vowels, oil" in err


def errors_in_data_space(bunch):
    nearest = NearestNeighbors(n_neighbors=1).fit(bunch.data).kneighbors()[1][:, 0]
    return np.sum(bunch.target[nearest] != bunch.target)


def test_stick_man():
    stick = load_stick()
    assert stick.data.shape == (55, len(stick.feature_names)) == (55, 102)
    poses = stick.data.reshape(55, 34, 3)
    np.testing.assert_allclose(poses.mean(axis=1), 0, atol=1e-12)
    steps = np.linalg.norm(np.diff(stick.data, axis=0), axis=1)
    assert steps.max() / np.median(steps) == pytest.approx(1.4, abs=0.05)
    # Two of the 22 bones end on the sternum marker, which has gaps. The rest keep their length.
    ends = poses[:, stick.bones]
    lengths = np.linalg.norm(ends[:, :, 0] - ends[:, :, 1], axis=-1)
    assert lengths.shape == (55, 20)
    assert np.all(lengths.std(axis=0) < 0.15 * lengths.mean(axis=0))


def test_vowels_give_the_papers_errors_in_data_space():
    vowels = load_vowels()
    assert vowels.data.shape == (2700, 24)
    assert np.bincount(vowels.target).tolist() == [300] * len(vowels.target_names)
    assert errors_in_data_space(vowels) == 24


def test_oil_flow():
    splits = [load_oil(), load_oil("validation"), load_oil("test")]
    assert errors_in_data_space(splits[0]) == 2
    assert all(oil.data.shape == (1000, 12) and oil.data.dtype.isnative for oil in splits)
    assert len({oil.data.tobytes() for oil in splits}) == 3


def test_silhouettes():
    train, test = load_silhouettes(), load_silhouettes("test")
    assert (train.data.shape, test.data.shape) == ((1927, 163), (418, 163))
    assert [train.data[:, view].shape[1] for view in train.views.values()] == [100, 63]


def test_dog_walk():
    dog = load_dog_walk()
    assert dog.data.shape == (489, len(dog.feature_names)) == (489, 93)
    assert dog.feature_names[0] == "C7:X"
    np.testing.assert_allclose(dog.data.reshape(489, 31, 3).mean(axis=1), 0, atol=1e-12)


def test_wifi():
    train, test = load_wifi(), load_wifi("test")
    assert (train.data.shape, test.data.shape) == ((215, 30), (179, 30))
    assert train.positions[0].tolist() == [23.4, 5.55]
    assert np.linalg.norm(np.diff(train.positions, axis=0), axis=1).max() < 2


def test_an_unknown_split_lists_the_choices():
    with pytest.raises(ValueError, match="train, validation, test"):
        load_oil("dev")
