"""Bid selection by a genetic algorithm. A gene is the fraction of an issue's weight that an offer loses."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from negenv.kernel.pytree import broadcast_arange
from negenv.strategies.bid_selection.plans import (
    compute_received_losses,
    make_plan_from_losses,
    make_uniform_plan,
)
from negenv.strategies.opponent_models.preferences import concession_weights
from negenv.strategies.parts import Parameter, Plan, Turn, fraction, planner
from negenv.strategies.tensor_ops import safe_divide, select_at_argmax

MUTATION_RATE = fraction(0.2)
MUTATION_SIZE = Parameter(0.1)
_POPULATION_SIZE = 16
_ELITE_COUNT = 2
_GENERATION_COUNT = 8
_EXCLUDED_FITNESS = -4


class _Population(NamedTuple):
    genes: Tensor  # [N, I, B]
    fitness: Tensor  # [N, B]

    def gather(self, indices: Tensor) -> Tensor:
        """Return [K, I, B] the genes of the individuals at `indices` [K, B]."""
        return self.genes.gather(0, indices.long()[:, None].expand(-1, self.genes.shape[1], -1))

    def select_by_tournament(self, uniform_sample: Tensor) -> Tensor:
        """Return [K, I, B] the fitter of two random individuals, for each of `uniform_sample` [K, B]."""
        first = (uniform_sample * _POPULATION_SIZE).long()
        second = (_derive_sample(uniform_sample) * _POPULATION_SIZE).long()
        is_first_fitter = self.fitness.gather(0, first) >= self.fitness.gather(0, second)
        return self.gather(torch.where(is_first_fitter, first, second))


@planner(model=concession_weights.__name__, mutation_rate=MUTATION_RATE, mutation_size=MUTATION_SIZE)
def genetic(turn: Turn, loss_budget: Tensor, *, mutation_rate: Tensor, mutation_size: Tensor) -> Plan:
    """Maximizes u + 2tû, own plus estimated opponent utility, from both last offers and random ones."""
    if turn.opening:
        return make_uniform_plan(turn, loss_budget)
    preferences = turn.view.preferences
    weights = preferences.weights
    indices = broadcast_arange(_POPULATION_SIZE, loss_budget)
    child_indices = broadcast_arange(_POPULATION_SIZE - _ELITE_COUNT, loss_budget, torch.int32)
    issue_indices = broadcast_arange(len(weights), loss_budget, torch.int32)
    gene_indices = child_indices[:, None] * len(weights) + issue_indices

    def repair_and_evaluate(genes: Tensor) -> _Population:
        scale = safe_divide(loss_budget, (genes * weights).sum(1)).clamp(max=1)
        genes = genes * scale[:, None]
        return _Population(genes, compute_fitness(genes, weights, turn.belief.weights, 2 * turn.time))

    own_losses = preferences.compute_losses(turn.view.own.offers.latest)
    last_offer_genes = safe_divide(torch.stack([compute_received_losses(turn), own_losses]), weights)
    population = repair_and_evaluate(torch.cat([last_offer_genes, turn.chance("genes", gene_indices)]))
    for generation in range(_GENERATION_COUNT):
        best = select_at_argmax(population.fitness, indices)
        runner_up = select_at_argmax(
            torch.where(indices == best, _EXCLUDED_FITNESS, population.fitness), indices
        )
        elites = population.gather(torch.stack([best, runner_up]))
        parent_samples = turn.chance(f"parents {generation}", child_indices)
        gene_samples = turn.chance(f"genes {generation}", gene_indices)
        children = _breed(population, parent_samples, gene_samples, mutation_rate, mutation_size)
        population = repair_and_evaluate(torch.cat([elites, children]))
    (best_genes,) = population.gather(select_at_argmax(population.fitness, indices)[None])
    return make_plan_from_losses(best_genes * weights, loss_budget)


def compute_fitness(genes: Tensor, weights: Tensor, opponent_weights: Tensor, altruism: Tensor) -> Tensor:
    """Return u + `altruism` × û − 1, assuming that the opponent's score on an issue equals its gene."""
    return (genes * (altruism * opponent_weights - weights)).sum(-2)


def _breed(
    population: _Population,
    parent_samples: Tensor,
    gene_samples: Tensor,
    mutation_rate: Tensor,
    mutation_size: Tensor,
) -> Tensor:
    """Return [K, I, B] children, by uniform crossover and Gaussian mutation."""
    radius_samples = _derive_sample(gene_samples)
    crossover_mask = (_derive_sample(radius_samples) * 2).floor()
    first_parents = population.select_by_tournament(_derive_sample(_derive_sample(parent_samples)))
    second_parents = population.select_by_tournament(parent_samples)
    children = torch.lerp(first_parents, second_parents, crossover_mask)

    mutation_mask = (mutation_rate - gene_samples).sign().clamp(min=0)
    # Box-Muller transform. Where a gene mutates, its sample divided by the rate is uniform again.
    angles = gene_samples * (2 * math.pi / mutation_rate.clamp(min=1e-9))
    noise = (-2 * (1 - radius_samples).log()).sqrt() * torch.cos(angles)
    return (children + mutation_size * mutation_mask * noise).clamp(0, 1)


def _derive_sample(uniform_sample: Tensor) -> Tensor:
    """Return another sample from the bits after the first 6 of 24. Hashing is a generation's main cost."""
    return (uniform_sample * 64).frac()
