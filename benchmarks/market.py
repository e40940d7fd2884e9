"""The cost of `negenv market` by the number of parties, and the effect of each matching method."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import negenv
from negenv.market.open_market.config import MATCHING_METHODS
from negenv.reporting.market.tables import build_overall_tables
from negenv.utils import resources
from negenv.utils.io import parse_yaml, read_text

_MARKET_NAME = "cloud_market"
_SCALE_FACTORS = 1, 10, 100
_SEED_COUNT = 6
_ONE_DAY_OVERRIDES = (
    "hours=24",
    "consumers.web.count=200",
    "consumers.analytics.count=133",
    "providers.seasonal.enters=[4, 10]",
    "providers.seasonal.leaves=[16, 22]",
)
_KIBIBYTES_PER_MEGABYTE = 1e6 / 1024
_LAUNCHER = """
import resource, subprocess, sys

subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""
"""A process inherits the peak memory of its parent, so the parent must not have imported torch."""


def benchmark_market_scaling() -> Iterator[str]:
    """Yield a Markdown table. Each row is a new process on one thread, with an empty compilation cache."""
    yield "| Consumers | Providers | Agreements | Wall seconds | CPU seconds | Peak memory |"
    yield "|--:|--:|--:|--:|--:|--:|"
    for factor in _SCALE_FACTORS:
        yield measure_scaled_market(factor)


def measure_scaled_market(factor: int) -> str:
    """Return the table row of the shipped market with `factor` times as many parties in each group."""
    document = parse_yaml(read_text(resources.find_file("market", _MARKET_NAME)))
    counts = {
        section: {name: factor * int(group["count"]) for name, group in document[section].items()}
        for section in ("consumers", "providers", "intermediaries")
    }
    with TemporaryDirectory() as directory:
        json_path = Path(directory, "results.json")
        command = [sys.executable, "-m", "negenv", "market", _MARKET_NAME, f"--json={json_path}"]
        command.append(f"--report={Path(directory, 'report.html')}")
        for section, groups in counts.items():
            command += [f"--set={section}.{name}.count={count}" for name, count in groups.items()]
        environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": directory, "OMP_NUM_THREADS": "1"}
        start_time = time.perf_counter()
        output = subprocess.check_output([sys.executable, "-c", _LAUNCHER, *command], env=environment)
        seconds = time.perf_counter() - start_time
        agreement_count = json.loads(json_path.read_text())["overall"]["stable"]["agreements"]
    cpu_seconds, kibibytes = map(float, output.split())
    sizes = f"{sum(counts['consumers'].values()):,} | {sum(counts['providers'].values()):,}"
    times = f"{seconds:.0f} | {cpu_seconds:.0f}"
    megabytes = kibibytes / _KIBIBYTES_PER_MEGABYTE
    return f"| {sizes} | {agreement_count:,.0f} | {times} | {megabytes:,.0f} MB |"


def benchmark_market_matching() -> Iterator[str]:
    """Yield Markdown tables for one day of the shipped market."""
    results = negenv.run_market(_MARKET_NAME, MATCHING_METHODS, _SEED_COUNT, overrides=_ONE_DAY_OVERRIDES)
    for title, headings, rows in build_overall_tables(results):
        yield f"{title}\n"
        for cells in (headings, ["---", *["--:"] * (len(headings) - 1)], *rows):
            yield f"| {' | '.join(cells)} |"
        yield ""
