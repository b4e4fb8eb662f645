"""Draw trial banks of one step, and evaluate it at points of the tuner's choosing."""

from typing import Any, NamedTuple

import numpy as np

from ..._base.preparing import preparing
from ..._model.scenario import Scenario
from ..._rules.fuser import check_succeeded, fused_models
from ...kernels._arrays import F32s, F64s, I64s
from ...kernels._sort.scratch import padded
from ...kernels._thinned import scouts
from ...kernels._thinned.replicates import Job, draw_bank
from ...kernels._thinned.state import Target, Workspace
from ..options import Options
from .job import BankPlan, StepPlan, is_brief, run_kernel, run_one, with_plans
from .memory import make_workspace

#: A sample leaves out rows that weigh less than this share of their rank, and makes up for them.
_LIGHTEST_ROW = 1 / 256
#: So many scouts move at once.
SCOUTS = 256


class Sample(NamedTuple):
    """Weighted rows that stand for the negatives outside the heads, from the highest down."""

    values: I64s
    weights: F64s
    points: F32s  # (dimensions, rows), and then zeros up to whole tiles

    def sums_through(self, terms: F64s, values: I64s) -> F64s:
        """For each of some values, the sum of a term over the rows that are at least as high."""
        return np.asarray(np.append(0, terms.cumsum())[self.values.searchsorted(values, "right")])

    def counts(self, values: I64s) -> F64s:
        """How many negatives it puts at or above each of some values."""
        return self.sums_through(self.weights, values)


class Trial:
    """One kind of negative under a lone fuser's next step. The earlier steps have their banks."""

    def __init__(
        self, scenario: Scenario, options: Options, job: Job, earlier: list[StepPlan], kind: int
    ) -> None:
        self.scenario, self.fuser = scenario, options.fusers[0]
        self.negatives = job.population.kinds.counts.item(kind)
        self.max_distance = job.max_distances.item(kind)
        self.models = fused_models(self.fuser, scenario.models, scenario.names)
        #: A model's score is a point's distance along that model's own axis.
        self.own_axes = np.eye(scenario.models, job.axes.shape[-1])
        if job.population.draw.mixing.size:
            _, self.own_axes[:, : scenario.models] = job.population.draw.mixing
        self._options, self._job, self._earlier = options, job, earlier
        self._target = Target(job.population, job.program, len(earlier), kind)
        self._banks_drawn = 0
        self._space = self._workspace(BankPlan(SCOUTS, 1))
        self.held_values = np.sort(self._space.rows.values[: self._space.rows.held[0]])

    def _plans(self, plan: BankPlan) -> list[StepPlan]:
        """Those of the earlier steps, and then one that draws only this kind."""
        return [*self._earlier, [*[BankPlan()] * self._target.kind, plan]]

    def _workspace(self, plan: BankPlan) -> Workspace:
        """One with room for a plan, in which the held rows have this step's values."""
        _, extent = with_plans(self._job, self._plans(plan))
        extent = extent._replace(width=max(extent.width, SCOUTS), shows_points=True)
        space = make_workspace(self.scenario, extent)
        job, _ = with_plans(self._job, self._plans(BankPlan()))
        run_one(self.scenario, self._options, job, space, 0)
        return space

    def _run(self, kernel: Any, *arguments: Any, planned: Job | None = None) -> None:
        """Call a kernel. One that draws a bank takes as long as its `planned` job says."""
        preparing(f"thinning for {self.fuser}")
        brief = is_brief(planned or self._job, self._space, self._options)
        run_kernel(kernel, [arguments], [self._space], brief)
        check_succeeded(self._job.program, [self.fuser])

    def held_through(self, values: I64s) -> I64s:
        """How many held rows are at or above each of some values."""
        return self.held_values.searchsorted(values, "right")

    def sample(self, plan: BankPlan) -> Sample:
        """Draw a bank, with random numbers that no other has had."""
        room = self._space.drawn.values.size - self._space.rows.values.size
        if (plan.room or plan.particles) > room or plan.sweep_size > self._space.batch.values.size:
            self._space = self._workspace(plan)
        job, _ = with_plans(self._job, self._plans(plan))
        self._banks_drawn += 1
        key = np.uint64(self._banks_drawn)
        self._run(draw_bank, job, self._space, self._target.step, key, 1, planned=job)

        drawn = self._space.drawn
        order = drawn.order[: drawn.size[0] + len(self.held_values)]
        rows = order[order < drawn.size[0]]
        weights = drawn.weights[rows]
        chances = np.minimum(weights / (1 + weights.cumsum()) / _LIGHTEST_ROW, 1)
        kept = np.flatnonzero(np.diff(np.floor(chances.cumsum() + 0.5), prepend=0))
        points = np.zeros((len(drawn.points), padded(len(kept))), np.float32)
        points[:, : len(kept)] = drawn.points[:, rows[kept]]
        return Sample(drawn.values[rows[kept]], weights[kept] / chances[kept], points)

    def values_at(self, points: F32s) -> I64s:
        """The step's values at whole tiles of (dimensions, count) points."""
        values = np.empty(points.shape[1], np.int64)
        self._run(scouts.evaluate_points, self._target, points, values, self._space)
        return values

    def descend(self, points: F32s, bounds: I64s, moves: scouts.Moves, key: int) -> None:
        """Move some scouts, in place."""
        self._run(scouts.descend, self._target, points, bounds, moves, np.uint64(key), self._space)
