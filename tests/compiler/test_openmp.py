"""Schedules on OpenMP threads, and their handling of exceptions and signals."""

import signal
import threading
from functools import partial

import numpy as np
import pytest

from negenv.compiler.inductor.cpu import openmp
from negenv.compiler.inductor.cpu.openmp import ParallelSchedule, get_thread_count

pytestmark = pytest.mark.usefixtures("three_threads")


def raise_interrupt(*_):
    raise KeyboardInterrupt


def test_each_sequence_runs_once_even_with_fewer_threads():
    records = []

    def record_call(index):
        records.append((index, threading.get_ident()))

    ParallelSchedule([[partial(record_call, index)] for index in range(5)]).run()
    assert sorted(index for index, _ in records) == [0, 1, 2, 3, 4]
    assert len({thread_id for _, thread_id in records}) == get_thread_count()


@pytest.mark.parametrize("calls_by_thread", [[[raise_interrupt], []], [[], [raise_interrupt]]])
def test_exception_on_any_thread_propagates(calls_by_thread):
    with pytest.raises(KeyboardInterrupt):
        ParallelSchedule(calls_by_thread).run()


def test_every_signal_interrupts_a_schedule():
    """Signals arrive at varying points, including the start and the end of the parallel region."""
    schedule = ParallelSchedule([[int], [int]])
    delays = np.linspace(1e-5, 1e-3, 60)
    interrupt_count = 0
    previous_handler = signal.signal(signal.SIGALRM, raise_interrupt)
    try:
        for delay in delays:
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                while signal.getitimer(signal.ITIMER_REAL)[0]:
                    schedule.run()
                schedule.run()
            except KeyboardInterrupt:
                interrupt_count += 1
    finally:
        signal.signal(signal.SIGALRM, previous_handler)
    assert interrupt_count == len(delays)


@pytest.mark.skipif(not hasattr(openmp._OPENMP, "GOMP_parallel_start"), reason="torch has no GNU OpenMP")
@pytest.mark.parametrize("name", ["GOMP_parallel_start", "GOMP_parallel_end"])
def test_interrupt_just_before_a_foreign_call_leaves_no_region_open(monkeypatch, name):
    """A signal handler can run inside an audit hook, which ctypes calls before the C function."""
    function = getattr(openmp._OPENMP, name)

    def interrupt_once(*_):
        monkeypatch.setattr(openmp._OPENMP, name, function)
        raise KeyboardInterrupt

    monkeypatch.setattr(openmp._OPENMP, name, interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        ParallelSchedule([[int], [int]]).run()
    assert openmp._OPENMP.omp_get_level() == 0
