"""Cluster-bootstrap confidence intervals for mean payoffs and their paired differences."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from negenv.scenarios.value_functions import FloatArray

ConfidenceInterval = tuple[float, float]

_INTERVAL_QUANTILES = 0.025, 0.975
_RESAMPLE_COUNT = 4000
_MAX_CLUSTERS = 256
"""Further clusters are merged into these, which keeps them independent and bounds the run time."""


def compute_difference_interval(
    values: FloatArray, baseline_values: FloatArray, cluster_ids: NDArray[np.int64]
) -> ConfidenceInterval | None:
    """A 95% interval for the mean of `values` minus the mean of `baseline_values` on paired episodes.

    Both are [runs, episodes]. The bootstrap resamples whole clusters of episodes, as given by `cluster_ids`
    [episodes], and independently the runs of each. Returns None if there is only one cluster.
    """
    cluster_indices = np.unique(cluster_ids, return_inverse=True)[1] % _MAX_CLUSTERS
    if not cluster_indices.any():
        return None
    differences = values.mean(0) - baseline_values.mean(0)
    errors = _compute_bootstrap_errors(differences, cluster_indices, rng_stream=0)
    for rng_stream, runs in enumerate((values, baseline_values), start=1):
        if len(runs) > 1:
            errors += _compute_bootstrap_errors(runs.mean(1), np.arange(len(runs)), rng_stream)
    low, high = differences.mean() + np.quantile(errors, _INTERVAL_QUANTILES)
    return float(low), float(high)


def _compute_bootstrap_errors(
    values: FloatArray, cluster_indices: NDArray[np.int64], rng_stream: int
) -> FloatArray:
    """The mean of each resample minus the mean of `values`."""
    cluster_sums = np.bincount(cluster_indices, values - values.mean())
    counts, scale_factors = _sample_resamples(len(cluster_sums), rng_stream)
    resample_sizes = _compute_resample_sizes(tuple(np.bincount(cluster_indices).tolist()), rng_stream)
    return scale_factors * (counts @ cluster_sums) / resample_sizes


@lru_cache(maxsize=16)
def _compute_resample_sizes(cluster_sizes: tuple[int, ...], rng_stream: int) -> FloatArray:
    """The number of values in each resample. All rows of a table have the same clusters."""
    counts, _ = _sample_resamples(len(cluster_sizes), rng_stream)
    return counts @ np.array(cluster_sizes, dtype=float)


@lru_cache(maxsize=16)
def _sample_resamples(cluster_count: int, rng_stream: int) -> tuple[FloatArray, FloatArray]:
    """Each cluster's multiplicity [resamples, clusters], and a factor [resamples] for each resample's error.

    A plain bootstrap treats the sample variance as exact, so its interval is too narrow for few clusters.
    The factors add the uncertainty of the variance, as in Student's t distribution.
    """
    rng = np.random.default_rng([cluster_count, rng_stream])
    probabilities = np.full(cluster_count, 1 / cluster_count)
    counts = rng.multinomial(cluster_count, probabilities, _RESAMPLE_COUNT).astype(float)
    return counts, np.sqrt(cluster_count / rng.chisquare(cluster_count - 1, _RESAMPLE_COUNT))
