"""On a real cluster of two processes, a result survives the death of a worker."""

import functools
import os
import signal
import time

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster

import arrexpr as ax

CHUNKS, SIZE = 24, 500_000


@pytest.fixture
def client(tmp_path):
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path),
            silence_logs=50,
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_an_ordered_reduction_survives_a_killed_worker(client, tmp_path):
    gate = tmp_path / "gate"

    def load(block):
        """Notes who made each chunk. The later half wait, so that the run cannot end early."""
        number = block[0] // SIZE
        (tmp_path / f"made-{os.getpid()}-{number}").touch()
        while len(list(tmp_path.glob("made-*"))) > CHUNKS // 2 and not gate.exists():
            time.sleep(0.01)
        return block

    def made_by(process):
        return {path.name.split("-")[2] for path in tmp_path.glob(f"made-{process}-*")}

    def reduce(x):
        combiner = "a[0]*b[0], (a[1]*b[0] + b[1]) * one[0]"
        return ax.reduce((1, 5), combiner, "2*x + 1, i", stage2_args={"one": np.ones(9, int)}, x=x)

    workers = list(client.run(os.getpid).values())
    assert len(set(workers) - {os.getpid()}) == 2
    x = da.arange(CHUNKS * SIZE, chunks=SIZE).map_blocks(load, meta=np.empty(0, int))
    futures = client.compute(list(reduce(x)))
    wait_for(lambda: len(made_by("*")) > CHUNKS // 2)
    victim = max(workers, key=lambda process: len(made_by(process)))
    assert not any(future.done() for future in futures)
    os.kill(victim, signal.SIGKILL)
    gate.touch()
    results = [future.result(timeout=60) for future in futures]
    assert tuple(results) == reduce(np.arange(CHUNKS * SIZE))
    others = {path.name.split("-")[1] for path in tmp_path.glob("made-*")} - {str(victim)}
    assert made_by(victim) & functools.reduce(set.union, map(made_by, others))
