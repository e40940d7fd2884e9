"""Asks at a terminal for whatever the scenario lacks: directions, trade-offs and the reservation value."""

import re

from negenv.advice.elicitation.comparisons import Answer, Question, WeightEstimator
from negenv.advice.elicitation.scenario_file import ScenarioFile
from negenv.advice.explanation.values import decode_value, format_term
from negenv.advice.human import DisplayFunction, PromptFunction, prompt_for_level
from negenv.scenarios.issues import DiscreteIssue, RangeIssue

_ANSWERS: dict[str, Answer] = {"1": "first", "2": "second", "=": "equal"}


class Interview:
    def __init__(self, file: ScenarioFile, prompt: PromptFunction, display: DisplayFunction) -> None:
        self._file = file
        self._prompt = prompt
        self._display = display

    def complete_file(self, comparison_count: int) -> list[str]:
        """Fill in the file, and return the lines that describe the fit."""
        file = self._file
        for issue in file.issues:
            if file.has_shape(issue):
                continue
            levels = self._ask_ends(issue) if isinstance(issue, RangeIssue) else self._ask_order(issue)
            file.set_order(issue, levels)
        estimator = WeightEstimator(file.issues, file.build_profile())
        answer_count = 0
        while answer_count < comparison_count and (question := estimator.select_question()):
            answer_count += 1
            self._display(f"\nComparison {answer_count} of {comparison_count}. The other terms are the same.")
            estimator.record_answer(question, self._ask_comparison(question))
        file.set_weights(estimator.weights.tolist())
        if "reservation" not in file.party:
            self._ask_reservation()

        lines = [
            f"The weights reproduce {estimator.count_reproduced_answers()} of your {answer_count} answers.",
            "Each weight, with its 90% interval:",
        ]
        rows = zip(file.issues, estimator.weights, estimator.compute_intervals(), strict=True)
        return lines + [
            f"  {issue.name}: {weight:.0%} ({low:.0%} to {high:.0%})" for issue, weight, (low, high) in rows
        ]

    def _ask_ends(self, issue: RangeIssue) -> list[float]:
        while True:
            self._display(f"\nWhat is the best {issue.name} that you could hope for?")
            best = prompt_for_level(issue, 0, self._prompt, self._display)
            self._display("And the worst that you would consider?")
            opposite_end = issue.max_level if best < issue.max_level / 2 else 0
            worst = prompt_for_level(issue, opposite_end, self._prompt, self._display)
            if best != worst:
                return [best, worst]
            self._display("The two must differ.")

    def _ask_order(self, issue: DiscreteIssue) -> list[float]:
        numbers = [str(number) for number in range(1, issue.size + 1)]
        choices = ", ".join(
            f"({number}) {value}" for number, value in zip(numbers, issue.values, strict=True)
        )
        self._display(f"\n{issue.name}: {choices}")
        while True:
            answer = re.split(
                r"[\s,;>]+", self._prompt("  Their numbers, from best to worst", " ".join(numbers)).strip()
            )
            if sorted(answer) == sorted(numbers):
                return [int(number) - 1 for number in answer]
            self._display(f"  Give each number from 1 to {issue.size} once.")

    def _ask_comparison(self, question: Question) -> Answer:
        for number, concession in enumerate(question, start=1):
            terms = []
            for option in sorted(question):
                issue = self._file.issues[option.issue_index]
                level = option.level if option is concession else option.best_level
                terms.append(format_term(issue, decode_value(issue, level)))
            self._display(f"  {number}: {' with '.join(terms)}")
        while (answer := self._prompt("  Which is better? 1, 2 or =", "").strip()) not in _ANSWERS:
            self._display("  Type 1, 2 or =.")
        return _ANSWERS[answer]

    def _ask_reservation(self) -> None:
        issues, profile = self._file.issues, self._file.build_profile()
        while True:
            self._display(
                "\nDescribe a deal that is only just as good as no deal, such as your best alternative."
            )
            levels = [
                prompt_for_level(
                    issue, (issue.size - 1) // 2 if issue.size else 0.5, self._prompt, self._display
                )
                for issue in issues
            ]
            if profile.is_free_of_vetoes(levels):
                break
            self._display("One of those values is vetoed in your preferences.")
        self._file.party["reservation"] = {
            issue.name: decode_value(issue, level) for issue, level in zip(issues, levels, strict=True)
        }
