"""Heuristic negotiators, composed from BOA components (bidding, opponent model, acceptance). Tensors only.

`parts` is the interface that components are written against, and `strategy` composes them. Importing a
module registers its components, so a new module needs one line in this file.
"""

import negenv.strategies.acceptance.deadline
import negenv.strategies.acceptance.parametric
import negenv.strategies.acceptance.probabilistic
import negenv.strategies.acceptance.thresholds
import negenv.strategies.argumentation.generation
import negenv.strategies.argumentation.interpretation
import negenv.strategies.bid_selection.basic
import negenv.strategies.bid_selection.burst
import negenv.strategies.bid_selection.genetic
import negenv.strategies.bid_selection.parametric
import negenv.strategies.bid_selection.pricing
import negenv.strategies.bid_selection.trade_offs
import negenv.strategies.concession.anticipating
import negenv.strategies.concession.market
import negenv.strategies.concession.markov
import negenv.strategies.concession.optimal_stopping
import negenv.strategies.concession.parametric
import negenv.strategies.concession.q_learning
import negenv.strategies.concession.reactive
import negenv.strategies.concession.resource_aware
import negenv.strategies.concession.time_dependent
import negenv.strategies.opponent_models.limits
import negenv.strategies.opponent_models.markov_chain
import negenv.strategies.opponent_models.preferences
import negenv.strategies.opponent_models.statistics
import negenv.strategies.partial_offers
import negenv.strategies.published.agenda
import negenv.strategies.published.behavioral_learning
import negenv.strategies.published.dsl
import negenv.strategies.published.flip_flop
import negenv.strategies.published.micro
import negenv.strategies.published.rubinstein
