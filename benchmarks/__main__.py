"""The benchmarks that need no GPU."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import (
    cold_start,
    environments,
    evaluation,
    extensions,
    gpu_kernels,
    market,
    provider,
    startup,
    tournament,
    training,
)

SECTIONS: dict[str, Callable[[], Iterator[str]]] = {
    "interfaces": environments.benchmark_interfaces,
    "cold-start": cold_start.benchmark_cold_start,
    "scaling": environments.benchmark_scaling,
    "protocols": environments.benchmark_protocols,
    "training": training.benchmark_training,
    "tournament": tournament.benchmark_tournament,
    "extensions": extensions.benchmark_extensions,
    "market-scaling": market.benchmark_market_scaling,
    "market-matching": market.benchmark_market_matching,
    "provider-speed": provider.benchmark_provider_speed,
    "provider-pricing": provider.benchmark_provider_pricing,
    "gpu-kernels": gpu_kernels.benchmark_gpu_kernels,
    "start-up": startup.benchmark_startup,
}
RELEASE_SECTIONS: dict[str, Callable[[Path], Iterator[str]]] = {
    "evaluation": evaluation.benchmark_evaluation,
    "bridge": evaluation.benchmark_bridge,
}
"""These compare with a checkout of release 0.1.0."""
_SECTION_NAMES = ", ".join([*SECTIONS, *RELEASE_SECTIONS])


def main(
    sections: Annotated[list[str] | None, typer.Argument(help=_SECTION_NAMES)] = None,
    release: Annotated[
        Path | None, typer.Option(exists=True, help="The result of `git worktree add DIRECTORY 2191056`.")
    ] = None,
) -> None:
    """Print a Markdown table for each of the given sections, by default all."""
    available = dict(SECTIONS)
    if release is not None:
        available |= {name: partial(benchmark, release) for name, benchmark in RELEASE_SECTIONS.items()}
    unknown_sections = [name for name in sections or () if name not in available]
    if unknown_sections:
        raise typer.BadParameter(
            f"unknown sections {unknown_sections}; expected any of {list(SECTIONS)} "
            f"or, with --release, {list(RELEASE_SECTIONS)}"
        )
    for name in sections or available:
        print(f"\n## {name}\n")
        for line in available[name]():
            print(line, flush=True)


if __name__ == "__main__":
    typer.run(main)
