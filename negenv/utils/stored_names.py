"""Names that are stored in runs and sweeps, or hashed into random streams. The values must never change."""

from enum import StrEnum

RUN_FORMAT = 1
SWEEP_FORMAT = 1

DEFAULT_RUNS_DIRECTORY = "runs"
CONFIG_FILE = "config.yaml"
RUN_METADATA_FILE = "run.json"
RUN_LOCK_FILE = ".lock"
BEST_DIRECTORY = "best"
LAST_DIRECTORY = "last"
INITIAL_DIRECTORY = "initial"
CHECKPOINTS_DIRECTORY = "checkpoints"
SNAPSHOTS_DIRECTORY = "snapshots"
TENSORBOARD_DIRECTORY = "tensorboard"
DISCARDED_DIRECTORY = "discarded"
STEP_DIGITS = 12  # in the name of a checkpoint or snapshot
CHECKPOINT_SUFFIX = ".zip"

SWEEP_METADATA_FILE = "sweep.json"
SWEEP_LOCKS_DIRECTORY = ".locks"
SWEEP_LOCK_NAME = "sweep"
STUDY_FILE = "study.log"
SEED_RUN_PREFIX = "seed-"
TRIAL_RUN_PREFIX = "trial-"
TRIAL_SWEEP_ID_ATTRIBUTE = "folder"
TRIAL_ERROR_ATTRIBUTE = "error"

TRAINING_RNG_LABEL = "training"
VALIDATION_RNG_LABEL = "validation"
Q_LEARNING_RNG_LABEL = "q-learning"


class RunKey(StrEnum):
    """The keys of run.json. Runs of negenv's first release lack the last three."""

    FORMAT = "format"
    STARTED = "started"
    COMMAND = "command"
    SEED = "seed"
    VERSIONS = "versions"
    DEVICE = "device"
    COMPILED = "compiled"
    PROCESS_COUNT = "processes"
    STEPS = "steps"
    BEST = "best"
    BASELINES = "baselines"
    FAILED = "failed"
    CONFIG = "config"
    INPUT_DIGESTS = "input_digests"
    FORMAT_1_POLICIES = "format_1_policies"
    RECIPE_PATH_IDS = "recipe_path_ids"


class BestKey(StrEnum):
    """The keys of the entry `best` of run.json."""

    STEPS = "steps"
    UTILITY = "utility"
    REWARD = "reward"


class SweepKey(StrEnum):
    """The keys of sweep.json. Sweeps of negenv's first release lack the last three."""

    FORMAT = "format"
    ID = "id"
    RECIPE = "recipe"
    SEARCH = "search"
    NAME = "name"
    INPUT_DIGESTS = "input_digests"
    RECIPE_PATH_IDS = "recipe_path_ids"


def format_steps(steps: int) -> str:
    """Return the name of the checkpoint or snapshot at `steps`, without a suffix."""
    return f"{steps:0{STEP_DIGITS}}"
