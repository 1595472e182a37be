"""Times of day, with the column of dates that may stand beside them."""

from contextlib import suppress
from datetime import datetime
from typing import Any

import numpy as np

from loftline.arrays import Floats

TIME_OF_DAY = r"\d\d?:\d\d:\d\d"
DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.](\d\d?|[A-Za-z]{3})[-/.](\d\d|\d{4})"
DAY_S = 86_400
_ORDERS = ("%Y-%m-%d", "%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%d-%b-%Y", "%d-%b-%y")


def days_of(dates: Any) -> Floats:
    """Days since the earliest, from a dictionary-encoded Arrow column of text.

    Only differences matter. So where day and month could be swapped, the reading that spans fewer days is taken.
    """
    dates = dates.combine_chunks()
    texts = [text.strip().replace("/", "-").replace(".", "-") for text in dates.dictionary.to_pylist()]
    readings = [np.array([_day(text, order) for text in texts] + [np.nan]) for order in _ORDERS]
    readings = [days - np.nanmin(days) for days in readings if not np.isnan(days).all()] or readings
    best = min(readings, key=lambda days: (np.isnan(days).sum(), np.nansum(days)))
    return np.asarray(best[dates.indices.fill_null(len(texts)).to_numpy()])


def seconds_since_midnight(times_of_day: Floats, days: Floats | None) -> Floats:
    """From the midnight before the log starts. With no dates, a step back of over half a day passes a midnight."""
    if days is not None and not np.isnan(days).all():
        return times_of_day + DAY_S * days
    known = ~np.isnan(times_of_day)
    times_of_day[known] += DAY_S * np.cumsum(np.diff(times_of_day[known], prepend=0) < -DAY_S / 2)
    return times_of_day


def _day(text: str, order: str) -> float:
    with suppress(ValueError):
        return datetime.strptime(text, order).toordinal()
    return np.nan
