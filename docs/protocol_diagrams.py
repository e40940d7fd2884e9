"""Regenerate the state diagrams in protocols.md from the protocols' transition tables."""

import re
from collections import defaultdict
from pathlib import Path

from negenv.kernel.actions import ActionType
from negenv.kernel.protocols.registry import PROTOCOLS

PAGE = Path(__file__).with_name("protocols.md")
_DIAGRAM_PATTERN = re.compile(r"```mermaid\n%% (?P<protocol_name>\w+)\n.*?```", re.DOTALL)


def render_diagram(protocol_name: str) -> str:
    """Return the protocol's state diagram as a Mermaid code block."""
    protocol = PROTOCOLS[protocol_name]
    labels_by_edge = defaultdict(list)
    for state, transition in protocol.transitions:
        label = ActionType.NAMES[transition.action_type]
        if transition.guard is not None:
            label += f" if {transition.guard.description}"
        labels_by_edge[f"{state} --> {transition.next_state}"].append(label)
    initial_state = next(iter(protocol.transition_table))
    lines = ["stateDiagram-v2", "direction LR", f"[*] --> {initial_state}"]
    lines += [f"{edge}: {', '.join(labels)}" for edge, labels in labels_by_edge.items()]
    return f"```mermaid\n%% {protocol_name}\n" + "\n  ".join(lines) + "\n```"


def update_diagrams(markdown: str) -> str:
    """Return `markdown` with each protocol's diagram regenerated."""
    return _DIAGRAM_PATTERN.sub(lambda match: render_diagram(match["protocol_name"]), markdown)


if __name__ == "__main__":
    PAGE.write_text(update_diagrams(PAGE.read_text("utf-8")), "utf-8")
