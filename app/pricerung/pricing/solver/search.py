"""The state of one solve: the best prices so far, the least bound, and the rungs still in play."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic
from typing import Literal

import numpy as np

from pricerung.arrays import Floats, Ints
from pricerung.pricing.solver.clock import Clock, SolverFailure
from pricerung.pricing.solver.polish import Polisher
from pricerung.pricing.solver.problem import Problem

StepName = Literal["message_passing", "sdp", "highs", "branching", "parts"]

# Up to this many products the search runs to the optimum, and past it to this share of the gain.
EXACT_PRODUCTS = 50
GAP = 0.9e-4
ROUNDING = 1e-9


@dataclass
class StepRecord:
    name: StepName
    seconds: float = 0.0
    value: float = -np.inf
    bound: float = np.inf
    failure: str | None = None


class Search:
    """Any rungs worth more than both `value` and `dropped` lie in `problem`.

    `prices` has the best so far or, until some keep the rules, the latest try.
    Gaps are shares of the gain over `baseline`. The search ends early on a value of `enough`.
    """

    def __init__(
        self, root: Problem, start: Floats, baseline: float, clock: Clock, enough: float = np.inf
    ) -> None:
        self.root, self.problem = root, root
        self.baseline, self.clock, self.enough = baseline, clock, enough
        lowest, self.bound = root.value_range()
        self.scale = max(abs(lowest), abs(self.bound)) or 1.0
        self.floor = lowest - 1e-7 * self.scale  # no rungs are worth this little
        self.prices, self.value = start, -np.inf
        self.dropped = -np.inf
        self.tolerance: float | None = None  # an allowance set from outside
        self.multipliers = (np.arange(len(root.least)) == 0).astype(float)
        self.steps: list[StepRecord] = []
        self.prices_from: StepName = "message_passing"
        self.bound_from: StepName = "message_passing"
        self.record = StepRecord("message_passing")
        self.offer(root, root.nearest(start))

    @property
    def found(self) -> bool:
        return self.value > -np.inf

    @property
    def choices(self) -> int:
        """The rungs in play, less one a product."""
        return int((self.problem.sizes - 1).sum())

    @property
    def undecided(self) -> int:
        return int(np.count_nonzero(self.problem.sizes > 1))

    @property
    def gain(self) -> float:
        if not self.found:
            return 0.0
        return self.value - self.baseline if self.value > self.baseline else abs(self.value)

    @property
    def allowance(self) -> float:
        """How much better than the best so far some prices must be, to be worth looking for."""
        noise = ROUNDING * (abs(self.value) if self.found else 0.0) + 1e-13 * self.scale
        if self.tolerance is not None:
            return max(noise, self.tolerance)
        return noise if len(self.root.sizes) <= EXACT_PRODUCTS else max(noise, GAP * self.gain)

    @property
    def cutoff(self) -> float:
        return max(self.value + self.allowance, self.floor)

    @property
    def satisfied(self) -> bool:
        return self.found and self.value >= self.enough

    @property
    def closed(self) -> bool:
        return self.satisfied or self.bound <= max(self.cutoff, self.dropped)

    def gap_over(self, share: float) -> bool:
        return self.bound - self.value > share * self.gain

    def over(self) -> bool:
        return self.closed or self.clock.out()

    @contextmanager
    def step(self, name: StepName) -> Iterator[None]:
        """Records what the step gives. If an outside solver fails, the search goes on."""
        self.record, began = StepRecord(name), monotonic()
        try:
            yield
        except SolverFailure as failure:
            self.record.failure = str(failure)
        self.record.seconds = monotonic() - began
        if self.record.failure or self.record.bound < np.inf or self.record.value > -np.inf:
            self.steps.append(self.record)

    def offer(self, problem: Problem, rungs: Ints) -> None:
        value = problem.value(rungs)
        self.record.value = max(self.record.value, value)
        if value > self.value + 1e-14 * self.scale or not self.found:
            self.prices, self.value = problem.prices_at(rungs), value
            self.prices_from = self.record.name

    def polish(self, problem: Problem, multipliers: Floats, starts: list[Ints]) -> None:
        polisher = Polisher(problem, multipliers)
        for rungs in starts:
            self.offer(problem, polisher.polish(rungs, self.clock.out))
            if self.satisfied or self.clock.out():
                break

    def prove(self, bound: float) -> None:
        """Take note of a bound on the rungs still in play."""
        bound = max(bound, self.dropped, self.value)
        self.record.bound = min(self.record.bound, bound)
        if bound < self.bound - 1e-12 * self.scale:
            self.bound_from = self.record.name
        self.bound = min(self.bound, bound)

    def pruned(self, problem: Problem, bounds: Floats) -> Problem | None:
        """The problem without the rungs whose bound, by [product, rung], is not worth a search."""
        hopeless = (bounds <= self.cutoff) & problem.valid
        if not hopeless.any():
            return problem
        self.dropped = max(self.dropped, float(bounds[hopeless].max()))
        return problem.restricted(~hopeless)

    def prune(self, bounds: Floats) -> None:
        """Prune the rungs in play."""
        problem = self.pruned(self.problem, bounds)
        self.problem = problem or self.problem
        if problem and not self.choices:
            self.offer(problem, problem.sizes - 1)
        if not problem or not self.choices:
            self.prove(-np.inf)
