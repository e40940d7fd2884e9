"""The rule of `monotonic_offers`, for one party and one offer."""

from negenv.scenarios.issues import RangeIssue

_TOLERANCE = 5e-6


def is_in_interval(issues, profile, last_offer, received_offer, offer, tolerance=_TOLERANCE):
    """A range is compared by value, and listed values by the party's score, with a veto as the worst."""
    for index, issue in enumerate(issues):
        coordinates = [levels[index] for levels in (last_offer, received_offer, offer)]
        if not isinstance(issue, RangeIssue):
            function = profile.value_functions[index]
            scores = {
                level: float(function(level))
                for level in range(issue.size)
                if profile.is_allowed(index, level)
            }
            coordinates = [scores.get(level, min(scores.values())) for level in coordinates]
        *bounds, coordinate = coordinates
        if not min(bounds) - tolerance <= coordinate <= max(bounds) + tolerance:
            return False
    return True


def is_allowed(party, offer):
    if not party.sent_offers or not party.received_offers:
        return True
    return is_in_interval(
        party.issues, party.profile, party.sent_offers[-1], party.received_offers[-1], offer
    )


def compute_utility_bounds(party):
    """Return the lowest and the highest utility in the interval, for monotonic value functions."""
    pairs = [
        (float(function(own)), float(function(received)))
        for function, own, received in zip(
            party.profile.value_functions, party.sent_offers[-1], party.received_offers[-1], strict=True
        )
    ]
    return sum(map(min, pairs)), sum(map(max, pairs))


def is_projection(party, offer, intended_offer):
    """Return whether `offer` is in the interval, and has the intended utility as nearly as that allows.

    Listed values may leave it more, by at most one issue's weight.
    """
    lowest, highest = compute_utility_bounds(party)
    target = min(max(party.compute_utility(intended_offer), lowest, party.reservation), highest)
    utility = party.compute_utility(offer)
    largest_weight = max(losses.max() for losses in party.level_losses)
    return is_allowed(party, offer) and target - 1e-4 <= utility <= target + largest_weight
