"""Rebuild a shipped policy. Each starts from the config of the same name."""

import shutil
from pathlib import Path
from typing import Annotated

import typer
from multi_task import train_generalist

import negenv
from negenv.agents.policy_files import save_policy
from negenv.utils.stored_names import BEST_DIRECTORY


def main(
    name: str,
    out: Path,
    seed: int = 0,
    overrides: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE")] = None,
) -> None:
    """NAME is `generalist`, `competitor` or `cloud`. OUT is a new directory, like those in baselines/."""
    if out.exists():
        raise typer.BadParameter(f"{out} exists already")
    overrides = [f"seed={seed}", *(overrides or ())]
    if name == "generalist":
        save_policy(train_generalist(overrides), out, "One policy for any scenario and deadline.")
        print(f"The policy is in {out}")
        return
    run_directory = negenv.train(name, overrides=overrides)
    shutil.copytree(run_directory / BEST_DIRECTORY, out)
    print(f"The policy is in {out}, and its run in {run_directory}")


if __name__ == "__main__":
    typer.run(main)
