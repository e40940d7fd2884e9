"""Creates `format_1/`. Run it only with commit 2191056 first on PYTHONPATH, in an empty directory.

    python path/to/create_fixtures.py

Run directories record absolute paths, so the tests also cover a project that has moved.
examples.json holds the code blocks of that commit's README and docs.
"""

import json
import shutil
import tarfile
from pathlib import Path
from unittest.mock import patch

from cases import CASES, SEARCH_SPACE, compute_output

import negenv
from negenv.strategies import parts

FIXTURE_DIRECTORY = Path(__file__).parent / "format_1"

INPUT_FILES = {
    "scenario.yaml": """\
issues:
  Price: {range: [100, 500], unit: EUR/month}
  Support: {values: [email, phone, on site]}
parties:
  buyer:
    reservation: {Price: 380, Support: phone}
    preferences:
      Price: {weight: 3, best: 100, worst: 450, veto: true}
      Support: {weight: 1, table: {email: 0, phone: 4, on site: 5}}
  seller:
    reservation: 0.2
    discount: 0.9
    preferences:
      Price: {weight: {between: [2, 5]}, best: 500, worst: 100}
      Support: {weight: 1, table: {email: 5, phone: 3, on site: 0}}
""",
    "history.csv": "party,Price,Support\nthem,480,email\nme,200,on site\nthem,430,phone\n",
    "patient.yaml": "schedule: polynomial\nparameters: {exponent: 6}\nas_opponent: {exponent: [4, 9]}\n",
    "pool.yaml": "opponents: [patient.yaml, {agent: linear, weight: 2}]\n",
}

COMMON_CONFIG = """\
steps: 256
num_envs: 8
compile: false
evaluation: {every: 128, episodes: 2, baselines: [linear]}
"""
NETWORK = "network: {layers: [8], lstm_size: 4}\n"
ENV = "env: {rounds: 4, opponents: linear}\n"
TACTIC_ENV = "env: {rounds: 4, opponents: linear, action: tactic}\n"
OFFER_ENV = "env: {rounds: 4, opponents: linear, action: offer, issues: 2, values: 3}\n"
PPO = "ppo: {n_steps: 16, batch_size: 64}\n"
OFF_POLICY = "{buffer_size: 512, learning_starts: 64, batch_size: 16, n_steps: 2}\n"
CONFIGS = {
    "ppo": NETWORK
    + PPO
    + "env: {rounds: 4, scenario: ../scenario.yaml, variants: 4, opponents: ../pool.yaml}\n",
    "a2c": f"algorithm: a2c\n{NETWORK}{ENV}",
    "sac": f"algorithm: sac\n{NETWORK}{ENV}sac: {OFF_POLICY}",
    "td3": f"algorithm: td3\n{NETWORK}{ENV}td3: {OFF_POLICY}",
    "dqn": f"algorithm: dqn\n{NETWORK}{TACTIC_ENV}dqn: {OFF_POLICY}",
    "maskable_ppo": f"algorithm: maskable_ppo\n{NETWORK}{TACTIC_ENV}{PPO}",
    "recurrent_ppo": f"algorithm: recurrent_ppo\n{NETWORK}{ENV}{PPO}",
    "per_value": "network: {layers: [8], kind: per_value}\n" + OFFER_ENV + PPO,
    "offer": "network: {layers: [8], activation: tanh, informed_critic: false}\n" + OFFER_ENV + PPO,
    "confirm": NETWORK
    + PPO
    + "env: {rounds: 4, opponents: linear, protocol: confirm, observe_market: true}\n",
    "self_play": NETWORK
    + PPO
    + "env: {rounds: 4, opponents: robust}\nself_play: {share: 0.5}\ncurriculum: 1\n",
}


def create_best_response():
    """Archive a run whose opponent is that release's `generalist`."""
    env = "env: {rounds: 4, opponents: generalist}\n"
    Path("response.yaml").write_text(COMMON_CONFIG + NETWORK + PPO + env)
    negenv.train("response.yaml", "response", ["steps=128"], progress=False)
    with tarfile.open(FIXTURE_DIRECTORY / "best_response.tar.xz", "w:xz") as archive:
        archive.add("response", filter=lambda entry: None if "tensorboard" in entry.name else entry)


def create_project():
    Path("configs").mkdir()
    for file_name, text in INPUT_FILES.items():
        Path(file_name).write_text(text)
    for name, text in CONFIGS.items():
        Path(f"configs/{name}.yaml").write_text(COMMON_CONFIG + text)
        negenv.train(f"configs/{name}.yaml", f"runs/{name}", progress=False)
    negenv.sweep("configs/ppo.yaml", "runs/sweep", seeds=2, progress=False)
    negenv.sweep("configs/ppo.yaml", "runs/search", search=SEARCH_SPACE, trials=1, progress=False)

    shutil.copytree("runs/ppo", "runs/ppo_resumed")
    negenv.train("configs/ppo.yaml", "runs/ppo_resumed", ["steps=384"], resume=True, progress=False)

    # Figures are most of a run's size, so only one run keeps its logs.
    for log_file in Path("runs").rglob("events.*"):
        if log_file.parts[1] != "ppo":
            log_file.unlink()


def list_parameters(registry):
    return {name: list(component.parameters) for name, component in sorted(registry.items())}


def write_fixture(file_name, entries):
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items()]
    (FIXTURE_DIRECTORY / file_name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with patch("socket.gethostname", return_value="host"), patch("sys.argv", ["negenv"]):
        create_project()
    with tarfile.open(FIXTURE_DIRECTORY / "project.tar.xz", "w:xz") as archive:
        archive.add(".")
    write_fixture("golden.json", {name: compute_output(name) for name in CASES})
    registry_names = "SCHEDULES", "GENERATORS", "RULES", "MODELS"
    write_fixture("components.json", {name: list_parameters(getattr(parts, name)) for name in registry_names})
    create_best_response()
