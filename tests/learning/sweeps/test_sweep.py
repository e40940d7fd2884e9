"""Sweeps over seeds."""

import pytest

import negenv
from negenv import NegenvError
from tests.learning.runs import (
    SIMPLE_TASK_OVERRIDES,
    TINY_OVERRIDES,
    read_files,
    read_last_weights,
    read_metadata,
    train_tiny_run,
)


def run_sweep(*overrides, **options):
    overrides = [*TINY_OVERRIDES, *SIMPLE_TASK_OVERRIDES, "steps=1024", *overrides]
    return negenv.sweep("quickstart", "sweep", overrides, progress=False, **options)


def test_each_seed_is_an_ordinary_run_and_more_can_be_added():
    run_sweep(seeds=1)
    first_run_files = read_files("sweep/seed-0")
    results = run_sweep(seeds=2)
    assert [path.name for path, *_ in results] == ["seed-0", "seed-1"]
    assert [result.state for result in results] == ["complete", "complete"]
    assert read_files("sweep/seed-0") == first_run_files

    single_run = train_tiny_run("single", *SIMPLE_TASK_OVERRIDES, "steps=1024", "seed=1")
    assert read_last_weights("sweep/seed-1") == read_last_weights(single_run)
    assert results[1].reward == read_metadata(single_run)["best"]["reward"]
    with pytest.raises(NegenvError, match="other settings"):
        run_sweep("ppo.n_epochs=1")


def test_diverged_seed_does_not_block_the_next():
    assert [result.state for result in run_sweep("ppo.learning_rate=1e30", seeds=2)] == ["failed", "failed"]
