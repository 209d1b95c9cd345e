"""Reads a column of times or of loads. What one cell leaves open, the others may settle."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from pollbench.analysis import units
from pollbench.analysis.errors import InputError

GAPS = frozenset(("", "-", "u", "na", "n/a", "nan", "-nan", "none", "null", "undefined"))
_QUANTITY = re.compile(r"\+?([.,]?\d[\d.,'\u2019 \xa0\u202f]{0,40}?)([eE][+-]?\d{1,3})?\s*(\D*)")
_UNIT = re.compile(r"(mil|bil|[kmgt]i?)? ?(.*)", re.I)
_POWERS = {"": 0, "k": 1, "m": 2, "g": 3, "b": 3, "t": 4}
# Each with what it counts, and how many of that.
_BASES = (
    (r"(B|(?i:bytes?))(ps|/s(ec)?)?", "bits", 8),
    (r"(?i)(b|bits?)(ps|/s(ec)?)?", "bits", 1),
    (r"(?i)[pf]ps|(p|pkts?|packets|frames)/s(ec)?", "packets", 1),
    ("%", "percent", 1),
    ("", "plain numbers", 1),
)
_CLOCK = re.compile(
    r"(\d{1,3})(?::([0-5]\d)|(?=\s*[AP]M))(?::([0-5]\d(?:\.\d+)?))?\s*([AP]M)?", re.I
)
_DATE = re.compile(
    r"^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?![.\d])|^\d\d?[-/]\d\d? \d"
    r"|(?i:^(mon|tue|wed|thu|fri|sat|sun)\w*,? .*\d"
    r"|(?=.*\d).*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))"
)
_UNSEPARATED = re.compile(r"[0-2]\d[0-5]\d|20\d\d[01]\d[0-3]\d(\d{4}|\d{6})?")
_HOUR_S, _DAY_S = 3600, 86400
# For dates that lack a part: a Monday, in a leap year.
_SOME_DAY = datetime(2024, 1, 1)


class Cell(NamedTuple):
    where: str
    text: str

    def refusal(self, cause: str, fix: str) -> InputError:
        return InputError(f"{self.where}: '{self.text[:60]}' {cause}", fix)


def is_number(text: str) -> bool:
    """With a sign or a unit, if any."""
    return bool(_QUANTITY.fullmatch(text.removeprefix("-")))


def is_clock(text: str) -> bool:
    return bool(_CLOCK.fullmatch(text))


def is_date(text: str) -> bool:
    return len(text) < 80 and bool(_DATE.search(text))


def _with_mark(digits: str, mark: str) -> str | None:
    """As Python writes it, if `mark` begins the fraction."""
    whole, _, fraction = digits.partition(mark)
    grouped = re.fullmatch(r"[1-9]\d{0,2}(\D)\d{3}(\1\d{3})*", whole)
    if not (grouped or whole.isdigit() or not whole) or not f"0{fraction}".isdigit():
        return None
    return re.sub(r"\D", "", whole) + f".{fraction}"


def _quantities(cells: Sequence[Cell], what: str, fix: str) -> list[tuple[float, str]]:
    """Each number with its unit. One decimal mark must serve the whole column."""
    parts, marks = [], ".,"
    for cell in cells:
        found = _QUANTITY.fullmatch(cell.text)
        own = [mark for mark in ".," if found and _with_mark(found[1], mark)]
        if not found or not own:
            raise cell.refusal(f"is not {what}", fix)
        if not (marks := "".join(mark for mark in marks if mark in own)):
            raise cell.refusal("has another decimal mark than the rows above", "Use one mark.")
        parts.append((found[1], found[2] or "", found[3]))
    if marks == ".,":
        marks = "," if any("," in digits for digits, _, _ in parts) else "."
        unmarked = {unit for digits, _, unit in parts if marks not in digits and digits.strip("0")}
        for cell, (digits, _, unit) in zip(cells, parts, strict=True):
            if marks in digits and unit in unmarked:
                plain = digits.replace(marks, "")
                cause = "could have a fraction or thousands, and the other rows do not tell"
                raise cell.refusal(cause, f"Write {plain}, or {digits}0 for a fraction.")
    numbers = [(float(f"{_with_mark(d, marks)}{power}"), unit) for d, power, unit in parts]
    for cell, (number, _) in zip(cells, numbers, strict=True):
        if not math.isfinite(number * 1e15):
            raise cell.refusal("is too large", "Give it in a larger unit.")
    return numbers


def _one_kind(cells: Sequence[Cell], amounts: Sequence[tuple[float, str]]) -> list[float]:
    first = next((kind for amount, kind in amounts if amount), "")
    for cell, (amount, kind) in zip(cells, amounts, strict=True):
        if amount and kind != first:
            raise cell.refusal(f"is in {kind}, and the rows above in {first}", "Use one kind.")
    return [amount for amount, _ in amounts]


def _load(cell: Cell, number: float, unit: str) -> tuple[float, str]:
    # Grafana's thousandths. Any other m is a carelessly typed M.
    if unit == "mp/s":
        return number / 1000, "packets"
    found = _UNIT.fullmatch(unit)
    prefix = (found[1] or "").lower() if found else ""
    for pattern, kind, factor in _BASES:
        if found and re.fullmatch(pattern, found[2]):
            step = 1024 if prefix.endswith("i") else 1000
            return number * factor * step ** _POWERS[prefix[:1]], kind
    raise cell.refusal("has no unit of load that is known", "Use Mb/s, kpps or %, or no unit.")


def loads(cells: Sequence[Cell]) -> list[float]:
    read = _quantities(cells, "a load", "Give a number of zero or more, or leave the cell empty.")
    return _one_kind(cells, [_load(cell, *each) for cell, each in zip(cells, read, strict=True)])


def _clock_times_s(cells: Sequence[Cell]) -> list[float]:
    times_s: list[float] = []
    for cell in cells:
        if not (found := _CLOCK.fullmatch(cell.text)):
            raise cell.refusal("is not a time of day, as the first is", "Write it like 08:30.")
        hours = int(found[1]) % 12 + 12 * (found[4].upper() == "PM") if found[4] else int(found[1])
        time_s = hours * _HOUR_S + int(found[2] or 0) * 60 + float(found[3] or 0)
        # Past midnight. A smaller step back is a row out of order.
        while times_s and time_s <= times_s[-1] - _DAY_S / 2:
            time_s += _DAY_S
        times_s.append(time_s)
    return times_s


def _zone_offset_s(name: str | None, offset_s: int | None) -> int:
    """Only differences count, so of a zone's name only whether it is summer time."""
    return offset_s or _HOUR_S * bool(re.fullmatch(r"\w+DT|[CEMW]EST|BST", name or ""))


def _dates_s(cells: Sequence[Cell], day_first: bool) -> list[float]:
    from dateutil import parser

    times_s = []
    for cell in cells:
        numeric = re.match(r"(\d\d?)([-/.])(\d\d?)\b", cell.text)
        date = None
        with suppress(ValueError, OverflowError):
            own_order = day_first and bool(numeric)
            date = parser.parse(
                cell.text, default=_SOME_DAY, dayfirst=own_order, tzinfos=_zone_offset_s
            )
        # dateutil would swap the day and the month of one row alone.
        if (
            not date
            or not is_date(cell.text)
            or (numeric and date.day != int(numeric[1 if day_first else 3]))
        ):
            raise cell.refusal("is not a date like the others", "Write it like 2024-05-31 08:30.")
        times_s.append(date.timestamp())
    return times_s


def _either_order_s(cells: Sequence[Cell]) -> list[float]:
    if re.match(r"\d\d?\.", cells[0].text):
        return _dates_s(cells, day_first=True)
    try:
        month_first = _dates_s(cells, day_first=False)
    except InputError:
        return _dates_s(cells, day_first=True)
    day_first = month_first
    if re.match(r"\d\d?[-/]\d", cells[0].text):
        with suppress(InputError):
            day_first = _dates_s(cells, day_first=True)
    if len({one - other for one, other in zip(month_first, day_first, strict=True)}) > 1:
        raise cells[0].refusal("could have the day or the month first", "Write it like 2024-05-31.")
    return month_first


def times(cells: Sequence[Cell]) -> tuple[list[float], str]:
    """In any one unit, and what they were taken for."""
    if is_clock(cells[0].text):
        return _clock_times_s(cells), "times of day"
    if is_date(cells[0].text):
        return _either_order_s(cells), "dates"
    if all(_UNSEPARATED.fullmatch(cell.text) for cell in cells) and (
        len(cells[0].text) > 4 or cells[0].text.startswith("0")
    ):
        cause = "could be a number, or a date or a time of day"
        raise cells[0].refusal(cause, "Write it like 2024-05-31 or 08:30, or count from 0.")
    amounts = []
    fix = "Give a number, a time of day or a date, or remove the row."
    for cell, (number, unit) in zip(cells, _quantities(cells, "a time", fix), strict=True):
        try:
            amounts.append(
                (
                    number * units.parse_seconds(f"1{unit or 's'}"),
                    "units of time" if unit else "plain numbers",
                )
            )
        except InputError as error:
            raise cell.refusal("is not a time", error.fix) from None
    return _one_kind(cells, amounts), amounts[-1][1]


def runs_backwards(values: Sequence[float]) -> bool:
    return all(later < earlier for earlier, later in pairwise(values))
