"""The rate at which consumers arrive: constant, a daily cycle or a trace."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from negenv.config.unused_options import select_changed_keys
from negenv.market.data_centre.trace.reader import read_trace
from negenv.scenarios.value_functions import FloatArray
from negenv.utils.schema import Schema, UnitInterval

HOURS_PER_DAY = 24
_DEFAULT_ARRIVAL_RATE = 2.0


def _convert_path(value: Any) -> Any:
    return str(value) if isinstance(value, Path) else value


class DemandConfig(Schema):
    """The options of the arrival rate. A trace replaces the daily cycle."""

    arrival_rate: Annotated[float, Field(gt=0)] | None = None  # the hourly mean: by default a trace's, or 2
    daily_amplitude: UnitInterval = 0.0  # the peak rate is 1 + this times the mean
    peak_hour: Annotated[float, Field(ge=0, le=HOURS_PER_DAY)] = 14.0
    trace: Annotated[str | None, BeforeValidator(_convert_path)] = None  # the path of a CSV file
    trace_column: str | None = None
    trace_encoding: str = "utf-8"

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        if self.trace is None:
            unused_keys = ["trace_column", "trace_encoding"]
            reason = "it applies to `trace`, which is not set"
        else:
            unused_keys = ["daily_amplitude", "peak_hour"]
            reason = "it describes the daily cycle, which `trace` replaces. Remove one"
        if changed_keys := select_changed_keys(self, unused_keys):
            raise ValueError(f"{changed_keys[0]}: {reason}")
        if not self.daily_amplitude and select_changed_keys(self, ["peak_hour"]):
            raise ValueError("peak_hour: demand has no peak with daily_amplitude=0. Raise that, or remove it")

    def compute_hourly_rates(self) -> FloatArray:
        """Return [N] the expected arrivals in each hour. Hour h has the rate at index h modulo N."""
        if self.trace is None:
            phase = 2 * np.pi * (np.arange(HOURS_PER_DAY) - self.peak_hour) / HOURS_PER_DAY
            return (self.arrival_rate or _DEFAULT_ARRIVAL_RATE) * (1 + self.daily_amplitude * np.cos(phase))
        rates = read_trace(self.trace, self.trace_column, self.trace_encoding)
        return rates if self.arrival_rate is None else rates * self.arrival_rate / rates.mean()
