"""Metronome's model against known values, and against threads simulated event by event."""

import doctest
import heapq
import math
import random
from statistics import fmean

import pytest

from pollbench.analysis.errors import InputError
from pollbench.scenarios.papers.metronome import model as metronome_model
from pollbench.scenarios.papers.metronome.model import Model


def simulate(model, rho, cycles=40_000):
    """The vacations of threads that race for one lock. Each sleep is off by up to 2 %, as real
    ones are, without which they would keep their phases for ever."""
    rng = random.Random(1)
    short_us = model.longest_vacation_us(rho)
    long_us = short_us if model.timeouts == "equal" else model.long_timeout_us + model.overshoot_us
    wakes = sorted(rng.uniform(0, short_us) for _ in range(model.threads))
    free_at, vacations = 0.0, []
    while len(vacations) < cycles:
        now, error = wakes[0], rng.uniform(0.98, 1.02)
        if now < free_at:
            heapq.heapreplace(wakes, now + long_us * error)
        else:
            vacations.append(now - free_at)
            free_at = now + vacations[-1] * rho / (1 - rho)
            heapq.heapreplace(wakes, free_at + short_us * error)
    return vacations


def test_the_example_in_the_docstring():
    assert doctest.testmod(metronome_model) == (0, 3)


def test_known_values_at_high_load():
    assert Model().mean_vacation_us(1) == pytest.approx(9.80, abs=0.005)
    assert Model().backup_win_probability() == pytest.approx(0.0198, abs=0.00005)


def test_the_short_timeout_goes_from_m_targets_to_one():
    found = [Model().short_timeout_us(rho) for rho in (0, 0.5, 1 - 1e-8, 1)]
    assert found == pytest.approx([30, 30 / 1.75, 10, 10])


@pytest.mark.parametrize("threads", [1, 1.5, 3, 8])
@pytest.mark.parametrize("rho", [0, 0.3, 0.9])
def test_the_rule_holds_the_vacation_at_its_target_when_backups_sleep_long(threads, rho):
    model = Model(threads, long_timeout_us=1e7)
    assert model.mean_vacation_us(rho) == pytest.approx(10, rel=1e-4)
    assert model.mean_busy_period_us(rho) == pytest.approx(10 * rho / (1 - rho), rel=1e-4)


@pytest.mark.parametrize(
    ("model", "rho"),
    [
        (Model(2, 50, timeouts="equal"), 0),
        (Model(5, 50, timeouts="equal", overshoot_us=8), 0),
        (Model(3), 0),
        (Model(3, 10, 500), 0.99),
        (Model(1, overshoot_us=30), 0.5),
    ],
)
def test_simulated_threads_agree(model, rho):
    vacations = simulate(model, rho)
    assert fmean(vacations) == pytest.approx(model.mean_vacation_us(rho), rel=0.02)
    wait_us = fmean(v * v for v in vacations) / 2 / fmean(vacations)
    assert wait_us == pytest.approx(model.mean_wait_us(rho), rel=0.08)
    for share in (0.1, 0.5, 0.9):
        x_us = share * model.longest_vacation_us(rho)
        seen = fmean(v <= x_us for v in vacations)
        assert seen == pytest.approx(model.vacation_cdf(x_us, rho), abs=0.06)


def test_at_half_load_the_mean_is_too_low_and_the_longest_still_holds():
    vacations = simulate(Model(), 0.5)
    assert (round(fmean(vacations)), round(Model().mean_vacation_us(0.5), 1)) == (16, 9.8)
    assert max(vacations) <= 1.02 * Model().longest_vacation_us(0.5)


@pytest.mark.parametrize("rho", [0.1, 0.8])
def test_packets_served_one_by_one_wait_as_long_and_fit_the_ring(rho):
    model, gap_us = Model(1, 100), 0.1
    ready_at, waits, deepest = 100.0, [], 0
    for packet in range(100_000):
        arrival = packet * gap_us
        if arrival > ready_at:
            ready_at += 100
            deepest = max(deepest, math.ceil((ready_at - arrival) / gap_us))
        waits.append(ready_at - arrival)
        ready_at += rho * gap_us
    assert fmean(waits) == pytest.approx(model.mean_wait_us(rho), rel=0.02)
    assert deepest <= model.ring_slots(1e6 / gap_us, rho) < 2 * deepest
    assert model.ring_slots(1e6 / gap_us, rho, stall_us=300) == 4096


@pytest.mark.parametrize(
    ("ask", "named"),
    [
        (lambda: Model(threads=0), "threads"),
        (lambda: Model(vacation_us=math.nan), "vacation_us"),
        (lambda: Model(vacation_us=200), "long_timeout_us"),
        (lambda: Model(timeouts="same"), "timeouts"),
        (lambda: Model().mean_wait_us(1.2), "rho"),
        (lambda: Model().ring_slots(-1, 0), "rate_pps"),
    ],
)
def test_what_the_model_does_not_cover_is_refused(ask, named):
    with pytest.raises(InputError, match=named):
        ask()
