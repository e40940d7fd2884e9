"""Runs the programs of streams and sessions without a compiler, to test the code around them quickly."""

import functools

import torch

from negenv.compiler.inductor.build import Build
from negenv.compiler.inductor.in_place import InPlaceFunction
from negenv.kernel.pytree import tree_leaves
from negenv.simulation.sessions import programs


class InterpretedPrograms:
    """Functions are still traced, and a build completes when it starts.

    Attributes:
        built_entries: The cache entries of the builds that have started.
        call_count: The calls of all programs.
    """

    def __init__(self, monkeypatch, cache_directory):
        self.built_entries = set()
        self.call_count = 0
        initialize = InPlaceFunction.__init__

        def keep_function(program, function, *arguments):
            initialize(program, function, *arguments)
            program.function = function

        def bind_calls(program, tree):
            program.build.start()
            return [lambda: self._call(program, tree)]

        monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(cache_directory))
        monkeypatch.setattr(InPlaceFunction, "__init__", keep_function)
        monkeypatch.setattr(InPlaceFunction, "bind_calls", bind_calls)
        monkeypatch.setattr(Build, "start", lambda build: self.built_entries.add(build.entry))
        monkeypatch.setattr(Build, "poll", lambda build: build.entry in self.built_entries)
        monkeypatch.setattr(programs, "_get_program", functools.cache(programs._get_program.__wrapped__))

    @torch.no_grad()
    def _call(self, program, tree):
        self.call_count += 1
        inputs, outputs = tree_leaves(tree), tree_leaves(program.function(tree))
        for index, output in [(index, outputs[index].clone()) for index in program.changed_indices]:
            inputs[index].copy_(output)
