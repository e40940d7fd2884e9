"""`Negotiator` under each mechanism setting. `linear` concedes linearly from price 100 to 20."""

import inspect
import itertools
import pickle
import random
import warnings
from pathlib import Path

import numpy as np
import pytest
import torch

from negenv import NegenvError

negmas = pytest.importorskip("negmas")
from negenv.interop.negmas import Negotiator  # noqa: E402
from negenv.interop.negmas.deadline import DeadlineEstimator  # noqa: E402
from tests.interop.support import (  # noqa: E402
    ISSUES,
    Buyer,
    ScriptedBuyer,
    create_mechanism,
    get_prices,
    make_seller_ufun,
    run_negotiation,
)

ResponseType = negmas.ResponseType
FIVE_PRICES = [100, 80, 60, 40, 20]

# These can change the game, so docs/negmas.md must say how each is honoured or rejected.
DOCUMENTED_ARGUMENTS = """
    n_steps time_limit pend pend_per_second hidden_time_limit step_time_limit negotiator_time_limit
    one_offer_per_step offering_is_accepting allow_offering_just_rejected_outcome end_on_no_response
    allow_none_with_data check_offers enforce_issue_types cast_offers dynamic_entry max_n_negotiators
    allow_negotiators_to_leave outcomes constraints invalid_value reserved_value reserved_outcome
    discount cost power factor dynamic_reservation
"""
# These define the issues and parties, or concern only naming, logging, checkpoints and callbacks.
OTHER_ARGUMENTS = """
    self args kwargs outcome_space issues negotiator preferences ufun role owner path stability
    name id type_name annotation verbosity genius_port nmi_factory initial_state extra_callbacks
    checkpoint_every checkpoint_folder checkpoint_filename extra_checkpoint_info single_checkpoint exist_ok
    ignore_negotiator_exceptions sync_calls max_wait avoid_ultimatum
"""


@pytest.mark.parametrize(
    "function",
    [
        negmas.Mechanism.__init__,
        negmas.Mechanism.add,
        negmas.SAOMechanism.__init__,
        negmas.SAOMechanism.add,
        negmas.preferences.Preferences.__init__,
        negmas.preferences.BaseUtilityFunction.__init__,
        negmas.preferences.ExpDiscountedUFun.__init__,
        negmas.preferences.LinDiscountedUFun.__init__,
    ],
    ids=lambda function: function.__qualname__,
)
def test_every_negmas_argument_is_classified(function):
    classified = {*DOCUMENTED_ARGUMENTS.split(), *OTHER_ARGUMENTS.split()}
    assert set(inspect.signature(function).parameters) - classified == set()


def test_every_argument_that_changes_the_game_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "negmas.md").read_text()
    assert [name for name in DOCUMENTED_ARGUMENTS.split() if f"`{name}" not in page] == []


@pytest.mark.parametrize(
    "settings",
    [
        {"time_limit": 600},
        {"hidden_time_limit": 600, "step_time_limit": 600, "negotiator_time_limit": 600},
        {"check_offers": True, "enforce_issue_types": True, "end_on_no_response": False},
        {"dynamic_entry": True, "max_n_negotiators": 2, "extra_callbacks": False},
        {"n_steps": 10, "one_offer_per_step": True},
    ],
    ids=str,
)
def test_setting_leaves_five_rounds(settings):
    assert run_negotiation(**settings) == (FIVE_PRICES, None)


def test_private_step_limit_is_the_deadline():
    mechanism, seller = negmas.SAOMechanism(issues=ISSUES, n_steps=50), Negotiator("linear")
    mechanism.add(seller, ufun=make_seller_ufun(), n_steps=5)
    mechanism.add(Buyer())
    mechanism.run()
    assert get_prices(mechanism, seller) == FIVE_PRICES


@pytest.mark.parametrize("n_steps", [None, 50])
def test_pend_sets_the_deadline_at_the_expected_step(n_steps, monkeypatch):
    monkeypatch.setattr(random, "random", itertools.chain([1] * 7, itertools.repeat(0)).__next__)
    with warnings.catch_warnings(action="ignore"):
        prices, _ = run_negotiation(n_steps=n_steps, pend=0.2)
    assert prices == [*FIVE_PRICES, 20, 20]


@pytest.mark.parametrize(
    ("moves_first", "settings"),
    [
        (False, {"n_steps": 1}),
        (True, {"n_steps": 7, "one_offer_per_step": True}),
        (False, {"n_steps": 6, "one_offer_per_step": True}),
        (True, {"offering_is_accepting": False}),
        (False, {"offering_is_accepting": False}),
    ],
    ids=str,
)
def test_last_useful_turn_reaches_the_reserved_value(moves_first, settings):
    buyer = Buyer(price=20, max_price=20)
    assert run_negotiation(buyer=buyer, moves_first=moves_first, **settings)[1] == (20,)


def test_own_offer_is_confirmed_without_offering_is_accepting():
    assert run_negotiation(buyer=Buyer(max_price=80), offering_is_accepting=False) == ([100, 80], (80,))


def test_negotiation_continues_after_the_proposer_declines_to_confirm():
    buyer = ScriptedBuyer((90,), (0,))
    prices, agreement = run_negotiation(buyer=buyer, offering_is_accepting=False, n_steps=5)
    assert (prices, agreement) == ([100, 60, 40, 20], None)


def test_offer_equal_to_the_standing_one_becomes_an_acceptance():
    Path("never_accepts.yaml").write_text("{schedule: constant, generator: naive, rule: last_turn}")
    settings = {"buyer": Buyer(price=100), "moves_first": False}
    assert run_negotiation("never_accepts.yaml", **settings)[0][:2] == [100, 100]
    settings |= {"buyer": Buyer(price=100), "allow_offering_just_rejected_outcome": False}
    assert run_negotiation("never_accepts.yaml", **settings) == ([], (100,))


@pytest.mark.parametrize("moves_first", [True, False])
@pytest.mark.parametrize(
    "move", [None, ResponseType.NO_RESPONSE, (250,), (99.5,), ("high",), {"price": 99}], ids=repr
)
def test_missing_or_invalid_offer_is_rejected_and_concession_continues(move, moves_first):
    buyer = ScriptedBuyer(move)
    result = run_negotiation(buyer=buyer, moves_first=moves_first, end_on_no_response=False, n_steps=3)
    assert result == ([100, 60, 20], None)


def create_simulated_mechanism(round_seconds):
    """Return a mechanism type in which step i takes `round_seconds(i)`."""
    start_times = list(itertools.accumulate(map(round_seconds, range(100)), initial=1e-3))

    class SimulatedClockMechanism(negmas.SAOMechanism):
        @property
        def time(self):
            return start_times[self.state.step]

    return SimulatedClockMechanism


@pytest.mark.parametrize("moves_first", [True, False])
@pytest.mark.parametrize(
    "round_seconds",
    [lambda step: 100, lambda step: (20, 250, 90)[step % 3], lambda step: 50 if step < 12 else 170],
    ids=["constant", "noisy", "slowing"],
)
def test_generalist_agrees_before_a_time_limit(round_seconds, moves_first):
    _, agreement = run_negotiation(
        "generalist",
        buyer=Buyer(price=25, max_price=25),
        moves_first=moves_first,
        mechanism_type=create_simulated_mechanism(round_seconds),
        n_steps=None,
        time_limit=1000,
    )
    assert agreement == (25,)


def test_earlier_of_time_limit_and_step_limit_is_the_deadline():
    mechanism_type = create_simulated_mechanism(lambda step: 100)
    prices, _ = run_negotiation(mechanism_type=mechanism_type, n_steps=50, time_limit=550)
    assert prices == [*FIVE_PRICES, 20]


@pytest.mark.parametrize("turn_order", [0, 1])
@pytest.mark.parametrize("settings", [{"time_limit": 100}, {"pend_per_second": 0.01}], ids=str)
def test_last_round_of_thousands_is_planned_shortly_before_the_time_limit(settings, turn_order):
    with warnings.catch_warnings(action="ignore"):
        estimator = DeadlineEstimator(negmas.SAOMechanism(issues=ISSUES, **settings).shared_nmi)
    start_times = np.random.default_rng(0).exponential(0.04, 3000).cumsum()
    for step, time in enumerate(start_times[start_times < 100]):
        timing = estimator.record_turn(negmas.SAOState(step=step, time=time), turn_order)
        clock = timing.clock
        if step > 100:
            assert clock.round_index / (clock.round_count - 1) == pytest.approx(time / 100, abs=0.015)
        if not 98.9 < time < 99.1:
            assert timing.is_overtime == (time > 99)
    assert timing.is_overtime


def test_second_mover_reserves_time_for_its_own_response():
    estimator = DeadlineEstimator(negmas.SAOMechanism(issues=ISSUES, time_limit=100).shared_nmi)
    state = negmas.SAOState(step=8, time=85.0)
    assert not estimator.record_turn(state, turn_order=1).is_overtime
    estimator.record_response_time(10.0)
    assert estimator.record_turn(state, turn_order=1).is_overtime


def test_step_limit_beyond_the_kernel_limit_is_kept():
    estimator = DeadlineEstimator(negmas.SAOMechanism(issues=ISSUES, n_steps=300_000).shared_nmi)
    timing = estimator.record_turn(negmas.SAOState(step=200_000, time=1000.0), 0)
    assert timing.clock == (200_000, 300_000, True)


def test_negotiation_ends_when_the_opponent_leaves():
    assert run_negotiation(buyer=ScriptedBuyer(ResponseType.LEAVE), dynamic_entry=True) == ([100], None)


def test_end_negotiation_notification_ends_it():
    mechanism, seller = create_mechanism()
    mechanism.step()
    seller.on_notification(negmas.events.Notification("end_negotiation", None), "owner")
    assert mechanism.run().broken


def test_third_negotiator_that_enters_later_is_rejected():
    mechanism, _ = create_mechanism(dynamic_entry=True)
    mechanism.step()
    mechanism.add(Buyer())
    with pytest.raises(NegenvError, match="n_negotiators=3"):
        mechanism.run()


@pytest.mark.parametrize("mechanism_type", [negmas.gb.TAUMechanism, negmas.gb.SerialTAUMechanism])
def test_other_mechanisms_are_rejected(mechanism_type):
    with pytest.raises(NegenvError, match="only in an SAOMechanism"):
        mechanism_type(issues=ISSUES, n_steps=5).add(Negotiator("linear"), ufun=make_seller_ufun())


def test_negotiator_that_may_not_propose_is_rejected():
    with pytest.raises(NegenvError, match="can_propose=False"):
        Negotiator("linear", can_propose=False)


def test_reused_negotiator_starts_from_its_new_settings():
    seller = Negotiator("linear")
    assert run_negotiation(seller)[0] == FIVE_PRICES
    assert run_negotiation(seller, make_seller_ufun(0.5), moves_first=False, n_steps=3)[0] == [100, 75, 50]


@pytest.mark.parametrize("agent", ["linear", "generalist"])
def test_pickled_negotiation_continues_identically(agent):
    mechanism, seller = create_mechanism(pickle.loads(pickle.dumps(Negotiator(agent))))
    mechanism.step()
    restored = pickle.loads(pickle.dumps(mechanism))
    mechanism.run()
    restored.run()
    assert get_prices(restored, seller) == get_prices(mechanism, seller)
    assert len(get_prices(restored, seller)) == 5


def test_serialized_negotiator_keeps_its_arguments():
    def create_seller():
        return Negotiator("random", clock="negmas", seed=3)

    restored = negmas.serialization.deserialize(negmas.serialization.serialize(create_seller()))
    assert run_negotiation(restored) == run_negotiation(create_seller()) != run_negotiation("random")


def test_tournament_names_the_class_by_path():
    from negmas.tournaments.neg import cartesian_tournament

    buyer_ufun = negmas.AffineUtilityFunction([-0.01], 1, issues=ISSUES, reserved_value=0.2)
    results = cartesian_tournament(
        competitors=["negenv.interop.negmas.Negotiator"] * 2,
        competitor_params=[{"agent": "hardliner"}, {"agent": "linear"}],
        competitor_names=["hardliner", "linear"],
        scenarios=[negmas.Scenario(negmas.make_os(ISSUES), (make_seller_ufun(0.0), buyer_ufun))],
        rotate_ufuns=False,
        self_play=False,
        n_steps=5,
        njobs=-1,
        verbosity=0,
        save_stats=False,
        save_scenario_figs=False,
    )
    assert dict(zip(results.final_scores.strategy, results.final_scores.score, strict=True)) == {
        "hardliner": pytest.approx(0.5),
        "linear": pytest.approx(0),
    }


def test_turn_is_independent_of_global_state_and_leaves_it_unchanged():
    def get_global_state():
        generators = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
        return generators, torch.get_default_dtype(), torch.is_grad_enabled(), np.geterr()

    def get_opening_and_counteroffer(agent):
        mechanism, seller = create_mechanism(agent)
        before = get_global_state()
        opening = seller(mechanism.state).outcome
        counteroffer = seller(negmas.SAOState(step=3, current_offer=(5,))).outcome
        assert get_global_state() == before
        return opening, counteroffer

    for agent in ("random", "generalist"):
        expected = get_opening_and_counteroffer(agent)
        torch.set_default_dtype(torch.float64)
        try:
            with torch.inference_mode():
                assert get_opening_and_counteroffer(agent) == expected
        finally:
            torch.set_default_dtype(torch.float32)
