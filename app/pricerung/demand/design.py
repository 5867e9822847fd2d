"""The candidate terms of each equation, as columns on the panel's rows."""

from dataclasses import dataclass, field

import numpy as np

from pricerung.arrays import Bools, Floats, Ints
from pricerung.demand.document import DEAL_DEPTH, RIVALS, SHAPE_OF_LINK, UNMARKED_DEAL, Link, Shape
from pricerung.demand.panel import Panel, Series, mean_of
from pricerung.demand.shrinkage import Prior
from pricerung.demand.timeline import HOLIDAY, SEASON, TREND, WAVES, WEEKDAY, WEEKDAYS, Timeline

# A coefficient is a relative change in sales, so those of prices are elasticities.
PRIORS = {
    "own": Prior(share=1, mean=-1.5, spread=1.0, tail=3),
    "cross": Prior(share=0.2, mean=0.15, spread=0.3, tail=1.5),
    "other category": Prior(share=0.03, mean=0.1, spread=0.3, tail=1.5),
    "broad": Prior(share=1, mean=0, spread=0.3, tail=1.5),
    # As a share of the price's slope: +1 makes ln p into p, and −1 into 1/p.
    "bend": Prior(share=0.7, mean=0, spread=1.0, tail=0.5),
    # Under the log link ln p is a constant elasticity, which holds until the data says otherwise.
    "log bend": Prior(share=0.15, mean=0, spread=0.7, tail=0.5),
    "factor": Prior(share=0.4, mean=0, spread=0.1, tail=1),
    # The calendar and the wake of a promotion: offered in case they matter.
    "guess": Prior(share=0.1, mean=0, spread=0.1, tail=1),
    "promotion": Prior(share=0.9, mean=0.2, spread=0.25, tail=1),
    # Some cuts come with a sign or a display that no column records, and some do not.
    "unmarked": Prior(share=0.4, mean=0.1, spread=0.2, tail=1),
    "depth": Prior(share=0.3, mean=0, spread=0.5, tail=1),
    # A rival's display takes sales too, which would otherwise be credited to its price cut.
    "rivals": Prior(share=0.3, mean=-0.1, spread=0.2, tail=1),
    "mediator": Prior(share=0.8, mean=0.5, spread=0.5, tail=2),
    "control": Prior(share=1, mean=0, spread=2, tail=5),
}
# How many of a group's prices are expected to draw visitors.
DRAWING = 3
ANSWERED = "answered price"  # the control that goes with instruments
SHOCK = "shock"
MAX_RAMPS = 8
LAGS = {"day": 7, "week": 2, "number": 2, "month": 1}


def draw_prior(products: int) -> Prior:
    """Of a price's effect on visitors. A few low prices draw them, and high ones seldom do."""
    return Prior(share=min(0.5, DRAWING / products), mean=-0.25, spread=0.15, tail=1)


@dataclass
class Column:
    """values = shape(source) ÷ scale, give or take a constant."""

    kind: str
    source: str
    values: Floats
    scale: float = 1
    shape: Shape = "linear"
    level: str | None = None
    lag: int = 0
    broad: bool = False  # a price that moves most of the group

    @property
    def family(self) -> tuple:
        """The columns of one family share a prior."""
        if self.broad:
            return ("broad", self.source)
        if self.kind in ("cross", "bend") or self.source.startswith("units:"):
            return (self.kind,)
        return (self.kind, self.source, self.level, self.lag)


@dataclass
class Target:
    """What one equation explains, and the columns that are its alone."""

    name: str
    link: Link
    values: Floats  # NaN where not observed
    own: list[Column] = field(default_factory=list)

    @property
    def scale(self) -> float:
        """What makes a change of η a relative one."""
        return 1.0 if self.link == "log" else float(mean_of(abs(self.values))) or 1.0

    def prior(self, column: Column) -> Prior:
        if column.broad:
            return PRIORS["broad"]
        return PRIORS["log bend" if (column.kind, self.link) == ("bend", "log") else column.kind]

    def as_cause(self) -> Column:
        """The target as a column of other equations, on the scale of its own link."""
        values = np.log(self.values) if self.link == "log" else self.values / self.scale
        values = np.nan_to_num(values - mean_of(values))
        return Column("mediator", self.name, values, self.scale, SHAPE_OF_LINK[self.link])


def lay_out(
    panel: Panel, link: Link, outside: list[str], mediators: list[str], strict: bool
) -> tuple[list[Target], list[Column]]:
    """The targets, products first; and the columns that they share, their prices first.

    Unless `strict`, slow sellers have the log link whatever `link` is.
    """
    products = [
        Target(f"units:{name}", "log" if slow and not strict else link, units)
        for name, units, slow in zip(panel.products, panel.units, slow_sellers(panel), strict=True)
    ]
    middle = []
    for name in mediators:
        values = panel.factors[name].values
        positive = not (values <= 0).any()
        middle.append(Target(f"factor:{name}", link if positive else "identity", values))
    logs = np.log(panel.prices)
    logs -= logs.mean(axis=1, keepdims=True)
    shared = [
        Column("cross", f"price:{name}", values, shape="log")
        for name, values in zip(panel.products, logs, strict=True)
    ]
    shared += calendar_columns(panel.timeline, panel.ticks)
    shared += [target.as_cause() for target in middle]
    for name in outside:
        for column in factor_columns(panel, name, link):
            if column.values.ndim == 1:
                shared.append(column)
            else:
                _deal_out(column, products)
    if _deals_differ(panel):
        _deal_out(Column("depth", f"factor:{DEAL_DEPTH}", panel.deal_depth), products)
    if set(panel.promotions) & set(outside):
        _deal_out(Column("rivals", f"factor:{RIVALS}", panel.rivals), products)
    return products + middle, shared


def slow_sellers(panel: Panel) -> Bools:
    """The products that often sell nothing, for which a straight line would go below zero."""
    return (panel.units == 0).sum(axis=1) >= 0.1 * (~np.isnan(panel.units)).sum(axis=1)


def _deal_out(column: Column, products: list[Target]) -> None:
    for target, values in zip(products, column.values, strict=True):
        if np.ptp(values) > 0:
            target.own.append(Column(**{**vars(column), "values": values}))


def _deals_differ(panel: Panel) -> bool:
    """If all deals cut as deep, their depth says no more than their flag."""
    depths = panel.deal_depth[panel.deal_depth > 0]
    return len(depths) >= 20 and depths.std() > 0.03


def bend(price: Column, toward: Shape) -> Column:
    """What turns the price's logarithm into p, or with its sign changed into 1/p."""
    logs = price.values
    values = np.expm1(logs) - logs if toward == "linear" else np.expm1(-logs) + logs
    return Column("bend", price.source, values, shape=toward)


def calendar_columns(timeline: Timeline, ticks: Ints) -> list[Column]:
    periods = np.unique(ticks)
    levels: list[tuple[str, str | None]] = []
    if timeline.period in ("day", "number") and len(periods) >= 21:
        daily = timeline.period == "day" or timeline.year > 300
        levels += [(WEEKDAY, day) for day in WEEKDAYS if daily]
    if timeline.shift(periods[-1], 1) - periods[0] >= 0.98 * timeline.year:
        levels += [(SEASON, wave) for wave in WAVES[: 2 * min(3, len(periods) // 24)]]
    if timeline.country:
        levels.append((HOLIDAY, None))
    ramps = min(MAX_RAMPS, len(periods) // 12)
    knots = periods[np.linspace(0, len(periods) - 1, ramps + 1).astype(int)]
    levels += [(TREND, timeline.ramp(*knots[k : k + 2])) for k in range(ramps)]
    columns = [
        Column("guess", f"factor:{name}", timeline.column(name, level, ticks), level=level)
        for name, level in levels
    ]
    return [column for column in columns if np.ptp(column.values) > 0]


def factor_columns(panel: Panel, name: str, link: Link) -> list[Column]:
    series, source = panel.factors[name], f"factor:{name}"
    values = series.filled
    if series.levels:
        return [
            Column("factor", source, (values == place) * 1.0, level=level)
            for place, level in enumerate(series.levels)
        ]
    if series.promotion:
        scale = float(abs(values).max()) or 1.0
        values = values / scale
        # Shoppers who stocked up buy less afterwards.
        lags = range(1, 1 + min(LAGS[panel.timeline.period], len(panel.periods) // 12))
        kind = "unmarked" if name == UNMARKED_DEAL else "promotion"
        return [Column(kind, source, values, scale)] + [
            Column("guess", source, panel.earlier(values, lag), scale, lag=lag) for lag in lags
        ]
    if not series.is_continuous:
        return [Column("factor", source, values)]
    shape: Shape = "log" if link == "log" and _is_a_size(series) else "linear"
    values = np.log(values.clip(min=1e-12)) if shape == "log" else values
    values = values - values.mean(axis=-1, keepdims=True)
    scale = float(np.sqrt(np.mean(panel.within(values) ** 2))) or 1.0
    return [Column("factor", source, values / scale, scale, shape)]


def _is_a_size(series: Series) -> bool:
    """Whether it varies in proportion, as a price or a count of people does."""
    values = series.values[~np.isnan(series.values)]
    if not len(values) or values.min() <= 0:
        return False
    return series.per_product or values.mean() > np.median(values)
