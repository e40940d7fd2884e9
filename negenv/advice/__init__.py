"""Support for a human negotiator: advice on an external negotiation, elicitation and interactive play.

`request` loads the inputs, of which `history` reads the offers. `adviser` then runs the steps:
`counteroffers` lists what could be sent, `forecast` simulates it, `decision` applies the rules, and
`explanation` gives the reasons. `presentation` renders the `Advice`. `human` plays `negenv play me`.
"""
