"""Advice on several counterparties at once. Each one's outside option is the best of the other quotes."""

from collections.abc import Sequence
from dataclasses import replace

from negenv.advice.advice import Advice
from negenv.advice.adviser import Adviser
from negenv.advice.context import AdviceContext

_TIE_BREAK = 1e-9
"""Of two equal quotes, only the first may be accepted."""


def advise_on_quotes(adviser: Adviser, contexts: Sequence[AdviceContext]) -> Advice:
    """Return the advice on the best quote, with that on the rest in `others`."""
    ranked = sorted(contexts, key=_get_rank_key, reverse=True)
    results = []
    for rank, context in enumerate(ranked):
        alternative = next((other for other in ranked if other is not context and other.can_accept), None)
        if alternative is None or alternative.standing_offer is None:
            results.append(adviser.build_advice(context))
            continue
        reservation = alternative.compute_utility(alternative.standing_offer) + (_TIE_BREAK if rank else 0)
        context = replace(context, profile=replace(context.profile, reservation=reservation))
        results.append(adviser.build_advice(context, alternative.history.counterparty))
    return replace(results[0], others=results[1:])


def _get_rank_key(context: AdviceContext) -> tuple[bool, float, float]:
    """Vetoed quotes all have utility 0, so their totals order them."""
    if context.standing_offer is None:
        return False, -float("inf"), 0
    total = float(context.profile.compute_total(context.standing_offer))
    return context.can_accept, context.compute_utility(context.standing_offer), total
