"""The public functions. Each validates its arguments, and then delegates to the packages below this one.

Stable-Baselines3, SciPy and matplotlib take seconds to import, so the functions import them when called.
"""

from negenv.api.agents import make_agent
from negenv.api.datasets import collect_dataset
from negenv.api.environments import make_env, make_pettingzoo_env, make_sb3_env, make_vector_env
from negenv.api.evaluation import evaluate, evaluate_intermediaries, tournament
from negenv.api.market import run_market
from negenv.api.market_environments import make_market_env, make_market_sb3_env, make_market_vector_env
from negenv.api.negotiation import advise, negotiate, negotiate_as_human
from negenv.api.opponent_models import evaluate_opponent_models
from negenv.api.training import save_policy, sweep, train
from negenv.api.training_configs import load_training_options

__all__ = [
    "advise",
    "collect_dataset",
    "evaluate",
    "evaluate_intermediaries",
    "evaluate_opponent_models",
    "load_training_options",
    "make_agent",
    "make_env",
    "make_market_env",
    "make_market_sb3_env",
    "make_market_vector_env",
    "make_pettingzoo_env",
    "make_sb3_env",
    "make_vector_env",
    "negotiate",
    "negotiate_as_human",
    "run_market",
    "save_policy",
    "sweep",
    "tournament",
    "train",
]
