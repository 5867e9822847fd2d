"""The rolling backtest, which picks the link and how far a trend is trusted."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from pricerung.arrays import Floats
from pricerung.demand.backtest import Backtest, Point, ProductErrors, Trial, pooled
from pricerung.demand.document import Document, Link
from pricerung.demand.equations import replay, with_reversion
from pricerung.demand.panel import Panel
from pricerung.progress import Progress

REVERSIONS = (0.5, 0.0, 1.0)  # in order of preference
FOLDS = 3
FOLD_SHARE = 0.1
FEWEST_PERIODS = 12
# With this many rows in a fold, two folds say as much as three.
AMPLE_ROWS = 2000
# The t statistic at which the worse link is spared the remaining folds.
DECISIVE = 3.0
# And that at which the first link, which suits most shops, gives way to the other.
UPSET = 0.7


@dataclass
class Fold:
    test: Panel
    actual: Floats  # NaN also for a guest, and for a series that the training periods do not have
    naive: Floats
    forecasts: dict[tuple[Link, float], Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Choice:
    link: Link
    reversion: float = REVERSIONS[0]
    periods: int = 1  # of a fold, and so of the reversion
    backtest: Backtest | None = None
    level_error: float = 0.2


def choose(
    panel: Panel,
    links: list[Link],
    fit: Callable[[Panel, Link], Document],
    group: str,
    progress: Progress,
) -> Choice:
    periods = np.r_[panel.periods, panel.periods[-1] + 1]
    if len(panel.periods) < FEWEST_PERIODS:
        return Choice(links[0])
    length = max(1, round(FOLD_SHARE * len(panel.periods)))
    count = FOLDS - (FOLD_SHARE * panel.units.size >= AMPLE_ROWS)
    folds: list[Fold] = []
    for number in range(count):
        start, end = periods[-1 - (number + 1) * length], periods[-1 - number * length]
        train, test = panel.between(periods[0], start), panel.between(start, end)
        folds.append(fold := _fold(train, test))
        for link in links:
            progress(number / count, f"Backtesting the {link} link")
            model = fit(train, link)
            for share in REVERSIONS:
                faded = with_reversion(model, train, share, length)
                fold.forecasts[link, share] = _forecast(faded, test)
        best = {link: _best(folds, [(link, share) for share in REVERSIONS]) for link in links}
        winner, other = best[links[0]], best[links[-1]]
        if (lead := _lead(folds, other, winner)) > UPSET:
            winner = other
        if abs(lead) > DECISIVE and number * length + length >= FEWEST_PERIODS:
            links = [winner[0]]
    backtest = _report(folds, winner, group)
    return Choice(*winner, length, backtest, _level_error(folds, winner))


def _fold(train: Panel, test: Panel) -> Fold:
    """The naive forecast is the series' mean over its last eight like periods."""
    daily = train.timeline.period == "day" and len(train.periods) >= 14
    seen, units = ~np.isnan(train.units), np.nan_to_num(train.units)
    naive = train.store_means(units, seen * 1.0)[:, test.store_of]
    recent = train.ticks >= train.periods[-(56 if daily else 8) :][0]
    for weekday in range(7 if daily else 1):
        past, ahead = (~np.bool_(daily) | (p.ticks % 7 == weekday) for p in (train, test))
        weights = 1.0 * (seen & recent & past)
        known = (train.store_sums(weights) > 0)[:, test.store_of] & ahead
        naive = np.where(known, train.store_means(units, weights)[:, test.store_of], naive)
    trained = train.store_sums(seen * 1.0)[:, test.store_of] > 0
    return Fold(test, np.where(trained & ~test.guests[:, None], test.units, np.nan), naive)


def _forecast(model: Document, test: Panel) -> Floats:
    etas = replay(model, test).solve(model.in_causal_order())
    means = [
        (np.exp(etas[e.target].clip(max=70)) if e.link == "log" else etas[e.target]).clip(
            0, e.ceiling
        )
        for e in model.equations[: len(test.products)]
    ]
    return np.array(means)


def _losses(folds: list[Fold], trial: tuple[Link, float]) -> Floats:
    """Each period's squared error in √units, so that no promotion's spike decides alone."""
    losses = []
    for fold in folds:
        errors = np.nansum((np.sqrt(fold.forecasts[trial]) - np.sqrt(fold.actual)) ** 2, axis=0)
        losses.append(np.bincount(np.searchsorted(fold.test.periods, fold.test.ticks), errors))
    return np.concatenate(losses)


def _best(folds: list[Fold], trials: list[tuple[Link, float]]) -> tuple[Link, float]:
    return min(trials, key=lambda trial: _losses(folds, trial).sum())


def _lead(folds: list[Fold], trial: tuple[Link, float], other: tuple[Link, float]) -> float:
    """The t statistic of the trial's gain over the other."""
    gains = _losses(folds, other) - _losses(folds, trial)
    return float(gains.mean() * np.sqrt(len(gains)) / (gains.std() + 1e-100))


def _level_error(folds: list[Fold], winner: tuple[Link, float]) -> float:
    """How far the group's total was off over stretches of about four weeks."""
    misses = []
    for fold in folds:
        test = fold.test
        stretches = max(1, len(test.periods) // test.timeline.four_weeks)
        stretch = np.searchsorted(test.periods, test.ticks) * stretches // len(test.periods)
        forecast = np.where(np.isnan(fold.actual), 0, fold.forecasts[winner])
        sums = [np.bincount(stretch, np.nansum(v, axis=0)) + 1 for v in (fold.actual, forecast)]
        misses += np.log(sums[0] / sums[1]).tolist()
    return min(float(np.sqrt(np.mean(np.square(misses)))), 1.0)


def _report(folds: list[Fold], winner: tuple[Link, float], group: str) -> Backtest:
    actual = np.hstack([fold.actual for fold in folds])
    seen = ~np.isnan(actual)
    forecast = np.hstack([fold.forecasts[winner] for fold in folds]) * seen
    naive = np.hstack([fold.naive for fold in folds]) * seen
    actual, panel = np.nan_to_num(actual), folds[0].test
    products = []
    for name, rows, sold, ours, plain in zip(
        panel.products, seen.sum(axis=1), actual, forecast - actual, naive - actual, strict=True
    ):
        units = sold.sum()
        shares = [float(e.sum() / units) if units else None for e in (abs(ours), abs(plain), ours)]
        rmse = [np.sqrt((errors**2).sum() / max(rows, 1)) for errors in (ours, plain)]
        figures = dict(
            zip(ProductErrors.model_fields, [units, *shares, *rmse, rows, name], strict=True)
        )
        products.append(ProductErrors(**figures))
    ticks, period_of = np.unique(np.hstack([f.test.ticks for f in folds]), return_inverse=True)
    totals = [np.bincount(period_of, values.sum(axis=0)) for values in (actual, forecast, naive)]
    series = [
        Point(date=panel.timeline.when(tick), actual=a, forecast=f, naive=n)
        for tick, a, f, n in zip(ticks, *totals, strict=True)
    ]
    trials = []
    for link, share in folds[0].forecasts:
        ran = [fold for fold in folds if (link, share) in fold.forecasts]
        sold = sum(np.nansum(fold.actual) for fold in ran)
        missed = sum(np.nansum(abs(fold.forecasts[link, share] - fold.actual)) for fold in ran)
        wape, chosen = missed / sold if sold else None, (link, share) == winner
        trials.append(
            Trial(
                products=group, link=link, reversion=share, wape=wape, folds=len(ran), chosen=chosen
            )
        )
    return pooled(list(compress(products, ~panel.guests)), series, trials)
