"""A cluster that ends. It has a module of its own, so that no other client is open."""

import pickle

import dask.array as da
import numpy as np
import pytest
from dask.distributed import Client

from bcgplvm import BCGPLVM, GPLVM, load
from tests.test_scale import QUICK, sheet


@pytest.mark.parametrize("Estimator", [GPLVM, BCGPLVM])
def test_a_model_outlives_its_cluster(tmp_path, Estimator):
    Y = sheet(600, 4)
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, **options):
        model = Estimator(**QUICK).fit(da.from_array(Y, chunks=200))
        pickled, embedding = pickle.dumps(model), model.embedding_.compute()
    model.save(tmp_path / "model.npz")
    for copy in pickle.loads(pickled), load(tmp_path / "model.npz"):
        np.testing.assert_array_equal(copy.embedding_, embedding)
        np.testing.assert_allclose(copy.transform(Y), embedding, atol=1e-9)
