"""A user's plugin file, with one of each kind. Tests import it, or pass a copy with --plugin."""

import torch
from torch import nn

import negenv


@negenv.register_observation(["margin", "squared_time"])
def pressure(view):
    return [view.own.received_stats.latest - view.preferences.reservation, view.time**2]


@negenv.register_reward()
def quick_agreement(result):
    return result.payoff + result.is_agreement / result.rounds


def reward_concessions(before, after):
    return after.own.received_stats.latest - before.own.received_stats.latest


@negenv.register_reward(shaping=reward_concessions)
def shaped_payoff(result):
    return result.payoff


@negenv.register_network()
class PooledHistory(nn.Module):
    def __init__(self, observation_space, width=8):
        super().__init__()
        self.embedding = nn.Linear(observation_space["history"].shape[1], width)
        self.normalization = nn.BatchNorm1d(width)
        self.dropout = nn.Dropout(0.1)

    def forward(self, observation):
        pooled = self.dropout(self.normalization(self.embedding(observation["history"]).mean(1)))
        return torch.cat([pooled, observation["default"], observation["pressure"]], dim=1)


class TargetBoulware(negenv.PythonNegotiator):
    def respond(self, turn):
        return 1 - (1 - turn.preferences.reservation) * turn.time**4
