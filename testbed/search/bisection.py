"""Plain bisection, with the optional loss verification of ETSI GS NFV-TST 009."""

from collections.abc import Callable

from pollbench.testbed.search.spec import Bounds, SearchSpec, TryRate


def bisect(
    passes: Callable[[int], bool], floor: int, ceiling: int, step: Callable[[int], float]
) -> tuple[int | None, int | None]:
    """The highest value that passed and the lowest that failed, at most `step(failed)` apart."""
    if passes(ceiling):
        return ceiling, None
    low, high, low_passed = floor, ceiling, False
    while high - low > max(step(high), 1):
        middle = (low + high) // 2
        if passes(middle):
            low, low_passed = middle, True
        else:
            high = middle
    return (low, high) if low_passed or (low < high and passes(low)) else (None, low)


def search(spec: SearchSpec, try_rate: TryRate) -> dict[float, Bounds]:
    # All the goals bisect the same range, so they share trials until their paths part.
    losses: dict[int, list[float]] = {}

    def bounds(goal: float) -> Bounds:
        def passes(rate_pps: int) -> bool:
            seen = losses.setdefault(rate_pps, [])
            while len(seen) < 1 + spec.verify and not (seen and min(seen) <= goal):
                seen.append(try_rate(rate_pps, spec.duration_s))
            return min(seen) <= goal

        floor, ceiling = round(spec.floor_pps), round(spec.ceiling_pps)
        return Bounds(*bisect(passes, floor, ceiling, lambda high: high * spec.width))

    return {goal: bounds(goal) for goal in spec.goals}
