"""Restoring checkpoints: damaged ones, and ones whose pickles would run code."""

import base64
import json
import pickle
import shutil
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import pytest
import torch

import negenv
from negenv.learning.algorithms.factory import create_model
from negenv.learning.config import load_config
from negenv.learning.runs.checkpoints import read_checkpoint, restore_checkpoint
from negenv.learning.runs.directory import RunDirectory
from negenv.learning.validation import Validator
from tests.learning.projects import assert_rejected_without_writing, train_project
from tests.learning.runs import read_last_weights, read_metadata, read_scalars

LATEST_CHECKPOINT = Path("run/checkpoints/000000000048.zip")


class MarkerPayload:
    """Unpickling it creates the file `marker` in the working directory."""

    def __reduce__(self):
        return Path.touch, (Path("marker").resolve(),)


def rewrite_member(path, name, transform):
    with ZipFile(path) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    members[name] = transform(members[name])
    with ZipFile(path, "w") as archive:
        for member, content in members.items():
            archive.writestr(member, content)


def replace_pickled_attributes(content):
    payload = {":serialized:": base64.b64encode(pickle.dumps(MarkerPayload())).decode()}
    attributes = json.loads(content)
    return json.dumps(
        {name: payload if isinstance(value, dict) else value for name, value in attributes.items()}
    )


def serialize_with_torch(value):
    buffer = BytesIO()
    torch.save(value, buffer)
    return buffer.getvalue()


def flip_middle_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 0xFF
    path.write_bytes(content)


CORRUPTIONS = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-100]),
    "empty": lambda path: path.write_bytes(b""),
    "flipped byte": flip_middle_byte,
    "missing": Path.unlink,
    "another step": lambda path: shutil.copy(path.with_name("000000000016.zip"), path),
    "wrong tensors": lambda path: rewrite_member(path, "policy.pth", lambda _: serialize_with_torch({})),
    "pickled tensors": lambda path: rewrite_member(
        path, "policy.pth", lambda _: serialize_with_torch(MarkerPayload())
    ),
}


@pytest.mark.usefixtures("moved_project")
@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_damaged_checkpoint_falls_back_to_the_previous_one(corruption, capsys):
    CORRUPTIONS[corruption](LATEST_CHECKPOINT)
    assert read_metadata(train_project("steps=32"))["steps"] == 32
    message = capsys.readouterr().err
    assert "Resuming from the earlier checkpoint run/checkpoints/000000000032.zip" in message
    assert ("is missing" if corruption == "missing" else "is damaged") in message
    assert not Path("marker").exists()


@pytest.mark.usefixtures("moved_project")
def test_run_ends_like_the_uninterrupted_one_after_a_fallback(original_project):
    CORRUPTIONS["truncated"](LATEST_CHECKPOINT)
    resumed, uninterrupted = train_project(), original_project / "run"
    assert read_last_weights(resumed) == read_last_weights(uninterrupted)
    assert read_metadata(resumed)["best"] == read_metadata(uninterrupted)["best"]
    assert read_scalars(resumed) == read_scalars(uninterrupted)


@pytest.mark.usefixtures("moved_project")
def test_fallback_rolls_back_all_results_and_keeps_the_discarded_policies(original_project):
    original = original_project / "run"
    shutil.copytree("run/last", "run/best", dirs_exist_ok=True)
    RunDirectory(Path("run")).update_metadata({"best": {"steps": 48, "utility": 1.0, "reward": 1.0}})
    for path in RunDirectory(Path("run")).list_checkpoints()[:2]:
        path.write_bytes(b"")
    run = train_project("steps=16")

    assert read_scalars(run) == read_scalars(original)[:2]
    best_steps, best_utility = max(read_scalars(run), key=lambda point: point[1])
    assert read_metadata(run)["steps"] == 16
    assert read_metadata(run)["best"]["steps"] == best_steps
    assert read_metadata(run)["best"]["utility"] == pytest.approx(best_utility)
    snapshots = {int(path.name): path / "policy.safetensors" for path in (run / "snapshots").iterdir()}
    assert sorted(snapshots) == [0, 16]
    assert read_last_weights(run) == snapshots[16].read_bytes()
    assert (run / "best/policy.safetensors").read_bytes() == snapshots[best_steps].read_bytes()
    assert [path.stem for path in (run / "checkpoints").iterdir()] == ["000000000016"]
    assert read_last_weights(run / "discarded/1") == read_last_weights(original)


@pytest.mark.usefixtures("moved_project")
@pytest.mark.parametrize("corruption", ["empty", "missing"])
def test_trained_run_without_a_usable_checkpoint_is_not_restarted(corruption):
    for path in RunDirectory(Path("run")).list_checkpoints():
        CORRUPTIONS[corruption](path)
    assert_rejected_without_writing("trained policies but no usable checkpoint", train_project)


@pytest.mark.usefixtures("moved_project")
def test_policies_are_rebuilt_after_a_kill_that_follows_the_checkpoint(original_project, monkeypatch):
    save = Validator.save_result

    def interrupt_last_save(validator, result, steps):
        if steps == 48:
            raise KeyboardInterrupt
        save(validator, result, steps)

    with monkeypatch.context() as patch:
        patch.setattr(Validator, "save_result", interrupt_last_save)
        with pytest.raises(KeyboardInterrupt):
            train_project(output_directory="killed")
    resumed, uninterrupted = train_project(output_directory="killed"), original_project / "run"
    assert read_last_weights(resumed) == read_last_weights(uninterrupted)
    assert (read_metadata(resumed)["steps"], read_metadata(resumed)["best"]) == (
        48,
        read_metadata(uninterrupted)["best"],
    )


@pytest.mark.usefixtures("moved_project")
def test_resuming_does_not_unpickle_attributes():
    rewrite_member(LATEST_CHECKPOINT, "data", replace_pickled_attributes)
    assert read_metadata(train_project("steps=64"))["steps"] == 64
    assert not Path("marker").exists()
    assert not Path("run/discarded").exists()


@pytest.mark.parametrize("algorithm", ["ppo", "a2c", "sac", "td3", "dqn", "maskable_ppo", "recurrent_ppo"])
def test_restored_model_has_the_saved_weights_optimizers_and_counters(algorithm):
    is_off_policy = algorithm in ("sac", "td3", "dqn")
    section = "ppo" if algorithm.endswith("ppo") else algorithm
    overrides = [f"algorithm={algorithm}", "num_envs=2", "network.layers=[4]", f"{section}.n_steps=2"]
    overrides += [f"{section}.learning_starts=0", f"{section}.buffer_size=16"] if is_off_policy else []
    overrides += ["sac.ent_coef=auto"] if algorithm == "sac" else []
    config = load_config("quickstart", overrides)
    action = "tactic" if algorithm in ("dqn", "maskable_ppo") else "concession"
    env = negenv.make_sb3_env(2, scenario="price_only", opponents="linear", action=action, compile=False)
    trained = create_model(config, env, torch.device("cpu")).learn(4)
    path = Path("000000000004.zip")
    trained.save(path)
    rewrite_member(path, "data", replace_pickled_attributes)

    restored = create_model(config, env, torch.device("cpu"))
    restore_checkpoint(restored, read_checkpoint(path))
    assert not Path("marker").exists()
    for name, expected in trained.get_parameters().items():
        actual = restored.get_parameters()[name]
        assert actual.pop("param_groups", None) == expected.pop("param_groups", None)
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    for name in ("num_timesteps", "_n_updates", "_n_calls", "exploration_rate", "log_ent_coef"):
        assert getattr(restored, name, None) == getattr(trained, name, None)
