"""GPU throughput: rounds and negotiations per second against the default pool, and PPO steps per second."""

import torch
import typer

from benchmarks.timing import BenchmarkCase, EnvTimer
from benchmarks.training import train_with_negenv

_TRAINING_OVERRIDES = ("evaluation.every=40e6",)  # The time to a score is known only at a validation.


def main(num_envs: list[int] = [65_536, 1_048_576], seconds: float = 3.0) -> None:  # noqa: B006
    """Step each batch size for the given seconds, resets included. Then train with the `gpu` config."""
    if not torch.cuda.is_available():
        raise typer.BadParameter("this benchmark requires a GPU, but torch.cuda.is_available() is False")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    print("| Environments | Rounds/s | Negotiations/s | Peak memory | Start-up |")
    print("|--:|--:|--:|--:|--:|")
    for batch_size in num_envs:
        torch.cuda.reset_peak_memory_stats()
        timer = EnvTimer(BenchmarkCase("BatchedEnv", batch_size, {}), device="cuda")
        throughput = timer.measure_throughput(seconds)
        memory_gb = torch.cuda.max_memory_allocated() / 1e9
        rates = f"{throughput.rounds / 1e6:.1f}M | {throughput.negotiations / 1e6:.2f}M"
        print(
            f"| {batch_size:,} | {rates} | {memory_gb:.1f} GB | {timer.startup_seconds:.0f} s |", flush=True
        )
    log, tuned_score = train_with_negenv(_TRAINING_OVERRIDES, config="gpu")
    print(
        f"PPO: {log.steps_per_second / 1e6:.1f}M steps/s, and "
        f"{log.steps_per_second_without_validation / 1e6:.1f}M between validations. "
        f"Time to `tuned`'s {tuned_score:.3f}: {log.format_time_to_score(tuned_score)}. "
        f"Last score: {log.validation_scores[-1].value:.3f}"
    )


if __name__ == "__main__":
    typer.run(main)
