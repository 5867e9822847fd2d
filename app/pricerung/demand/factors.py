"""What a document says of each factor: its range, and what it usually is."""

import numpy as np

from pricerung.arrays import Floats, Ints
from pricerung.demand.design import LAGS
from pricerung.demand.document import DEAL_DEPTH, RIVALS, Factor, Usual
from pricerung.demand.panel import Panel, mean_of

# A pattern by weekday, month or store is kept if its F statistic is above this.
CLEAR_PATTERN = 4
PERSISTENT = 0.8


def describe(panel: Panel, roles: list[Factor], usual: bool = True) -> list[Factor]:
    depth = Factor(name=DEAL_DEPTH, per_product=True, lowest=0, highest=panel.deal_depth.max())
    factors = [_describe(panel, factor, usual) for factor in roles]
    rivals = Factor(name=RIVALS, per_product=True, lowest=0, highest=panel.rivals.max())
    return factors + [made for made in (depth, rivals) if made.highest]


def _describe(panel: Panel, factor: Factor, usual: bool) -> Factor:
    series = panel.factors[factor.name]
    factor = factor.model_copy(
        update={"per_product": series.per_product, "promotion": series.promotion}
    )
    if series.levels:
        factor.levels = {
            level: _usual(panel, (series.filled == place) * 1.0) if usual else Usual()
            for place, level in enumerate(series.levels)
        }
        return factor
    known = series.values[~np.isnan(series.values)]
    if len(known) and abs(known).max() <= 1e15:
        factor.lowest, factor.highest = float(known.min()), float(known.max())
        if series.promotion:
            factor.lowest = min(0.0, factor.lowest)
            factor.recent = _recent(panel, series.filled)
        elif usual:
            factor.usual = _usual(panel, series.filled)
    return factor


def _recent(panel: Panel, values: Floats) -> dict[str, list[float]]:
    timeline = panel.timeline
    ticks = timeline.shift(timeline.tick(timeline.last), -np.arange(LAGS[timeline.period]))
    rows = panel.ticks[:, None] == ticks
    means = np.atleast_2d(values @ rows / rows.sum(axis=0).clip(min=1))
    owners = panel.products if values.ndim == 2 else ["*"]
    return {owner: row.tolist() for owner, row in zip(owners, means, strict=True) if row.any()}


def _usual(panel: Panel, values: Floats) -> Usual:
    """The mean with its clear patterns; but a factor that wanders stays where it last was."""
    timeline, usual = panel.timeline, Usual()
    left = values - values.mean(axis=-1, keepdims=True)
    common = left.mean(axis=0) if left.ndim == 2 else left
    if len(panel.stores) > 1:
        usual.by_store = dict(zip(panel.stores, panel.store_means(common).tolist(), strict=True))
        usual.by_store = {
            store: shift
            for store, shift in usual.by_store.items()
            if abs(shift) > 0.01 * common.std()
        }
    period_of = np.searchsorted(panel.periods, panel.ticks)
    stores = np.bincount(period_of)
    path = np.bincount(period_of, panel.within(common)) / stores
    pattern = np.zeros(len(path))
    if timeline.period == "day" or (not timeline.dated and timeline.year > 300):
        usual.by_weekday = _pattern(path, timeline.weekdays(panel.periods), 7, pattern)
    if np.ptp(panel.periods) >= 0.95 * timeline.year:
        usual.by_month = _pattern(path, timeline.months(panel.periods), 12, pattern)

    left = np.atleast_2d(panel.within(left) - pattern[period_of])
    paths = np.array([np.bincount(period_of, row) for row in left]) / stores
    wanders = (paths[:, 1:] * paths[:, :-1]).sum() > PERSISTENT * (paths**2).sum()
    levels = np.atleast_1d(mean_of(values)) + wanders * paths[:, -1]
    if values.ndim == 2:
        usual.by_product = dict(zip(panel.products, levels.tolist(), strict=True))
    else:
        usual.value = float(levels[0])
    return usual


def _pattern(path: Floats, groups: Ints, count: int, found: Floats) -> list[float] | None:
    """The means by group of what is not yet `found`, if they clearly differ; adds them to it."""
    left = path - found
    means = np.bincount(groups, left, count) / np.bincount(groups, minlength=count).clip(min=1)
    explained, rest = (means[groups] ** 2).sum(), ((left - means[groups]) ** 2).sum()
    if explained * (len(path) - count) <= CLEAR_PATTERN * (count - 1) * rest:
        return None
    found += means[groups]
    return means.tolist()
