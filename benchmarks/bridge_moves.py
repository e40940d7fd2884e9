"""Prints the mean seconds of a move of `generalist` as NegMAS times it. Release 0.1.0 can run this too."""

from typing import Any

import negmas
import numpy as np
import typer
from negmas.preferences.value_fun import TableFun

from negenv.interop.negmas import make_negotiator

_MOVE_COUNT = 800


class _RandomProposer(negmas.sao.SAOCallNegotiator):  # type: ignore[misc]
    """Never accepts, and enumerates no outcomes."""

    def __call__(self, state: Any, dest: str | None = None) -> Any:
        return negmas.SAOResponse(negmas.ResponseType.REJECT_OFFER, self.nmi.random_outcome())


def main(issue_count: int, value_count: int, step_count: int, compile: bool = False) -> None:
    """With `--compile`, wait for the compiled code. Otherwise the negotiator has its default settings."""
    rng = np.random.default_rng(0)
    values = [f"v{index}" for index in range(value_count)]
    issues = [negmas.make_issue(values, f"issue{index}") for index in range(issue_count)]
    negotiation_count = move_count = 0
    seconds = 0.0
    while move_count < _MOVE_COUNT:
        tables = [TableFun(dict(zip(values, rng.random(value_count).tolist(), strict=True))) for _ in issues]
        weights = rng.dirichlet(np.ones(issue_count)).tolist()
        ufun = negmas.LinearAdditiveUtilityFunction(tables, weights, issues=issues, reserved_value=0.0)
        agent = make_negotiator("generalist", compile=True) if compile else make_negotiator("generalist")
        mechanism = negmas.SAOMechanism(issues=issues, n_steps=step_count)
        negotiators = [agent, _RandomProposer()]
        for negotiator in negotiators[::-1] if negotiation_count % 2 else negotiators:
            mechanism.add(negotiator, ufun=ufun)
        mechanism.run()
        negotiation_count += 1
        move_count += len(mechanism.negotiator_offers(agent.id)) + (mechanism.agreement is not None)
        seconds += mechanism.negotiator_times[agent.id]
    print(seconds / move_count)


if __name__ == "__main__":
    typer.run(main)
