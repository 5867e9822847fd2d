"""Figures and sentences as the console, the report and the command line all say them."""

import datetime
import re

from cronsim import CronSim

from pricerung.demand.document import DEAL_DEPTH, RIVALS, UNMARKED_DEAL
from pricerung.demand.timeline import Timeline
from pricerung.pricing.options import OptimizeOptions, Zone
from pricerung.pricing.price_list import Forecast, PriceList, RuleOutcome
from pricerung.pricing.shelf import decimals, name_some
from pricerung.sales.report import QualityReport

MISSING = "–"
STEPS = {
    "message_passing": "Message passing",
    "sdp": "SDP relaxation",
    "highs": "HiGHS",
    "branching": "Branching",
    "parts": "Unlinked parts",
}
MOST_RULES = 20
_FACTORS = {
    DEAL_DEPTH: "depth of the deal",
    RIVALS: "rivals on promotion",
    UNMARKED_DEAL: "unmarked deal",
}


def price(value: float | None, currency_unit: float) -> str:
    """To the currency's smallest unit, or finer where the price is."""
    if value is None:
        return MISSING
    return f"{value:,.{max(decimals(currency_unit), decimals(round(value, 6)))}f}"


def cost(value: float | None, currency_unit: float) -> str:
    """A cost or a mean price, whose digits can run on."""
    return price(value and round(value, max(2, decimals(currency_unit))), currency_unit)


def amount(value: float | None, plus: bool = False, beside: float = 0) -> str:
    """A total, with no needless digits. `beside` is the largest in its column."""
    if value is None:
        return MISSING
    whole = max(abs(value), beside) >= 100 or (not beside and value == int(value))
    return signed(value, 0 if whole else 2, plus)


def percent(share: float | None, plus: bool = False) -> str:
    return MISSING if share is None else signed(100 * share, 1, plus) + "%"


def signed(value: float, digits: int, plus: bool = True) -> str:
    rounded = round(value, digits)
    sign = "−" if rounded < 0 else "+" if plus and rounded > 0 else ""
    return f"{sign}{abs(rounded):,.{digits}f}"


def count(number: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("ry") else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def factor(name: str) -> str:
    return _FACTORS.get(name) or name.removeprefix("calendar.")


def prose(message: str) -> str:
    """The API's messages name an option as `current_prices`; the forms, as “Current prices”."""
    return re.sub(r"`([a-z_]+)`", lambda m: f"“{m[1].replace('_', ' ').capitalize()}”", message)


def when(moment: datetime.date | int) -> str:
    if isinstance(moment, int):
        return f"period {moment}"
    return f"{moment.day} {moment:%b %Y}"


def period(kind: str | None) -> str:
    return kind if kind and kind != "number" else "period"


def span(periods: int, calendar: QualityReport | Timeline | None) -> str:
    """Two periods of fortnightly sales are '4 weeks'."""
    if calendar is None:
        return count(periods, "period")
    return count(periods * calendar.step, period(calendar.period))


def timetable(cron: str) -> str:
    return CronSim(cron, datetime.datetime.now()).explain()


def horizon(price_list: PriceList, report: QualityReport | None) -> str:
    """Such as '28 days from 1 Jan 2025'."""
    length = span(price_list.periods, report)
    start = price_list.effective_date
    return length if start is None else f"{length} from {when(start)}"


def aim(price_list: PriceList) -> Forecast:
    """The forecast of what was maximised."""
    profit = price_list.profit
    return profit if profit and price_list.objective == "profit" else price_list.revenue


def largest_gain(price_list: PriceList) -> float:
    return max((abs(line.gain) for line in price_list.prices), default=0)


def growth(forecast: Forecast) -> float | None:
    return forecast.uplift / forecast.current if forecast.current > 0 else None


def interval(forecast: Forecast) -> str:
    ends = forecast.uplift_interval or ()
    return " to ".join(amount(end, plus=True, beside=max(map(abs, ends))) for end in ends)


def proof(price_list: PriceList) -> str:
    certificate = price_list.certificate
    slack = certificate.upper_bound - certificate.objective
    rivals = "Proven on the fitted model: no price list within your limits and rules"
    if price_list.broken_hard_rules:
        return "These prices break a hard rule, so the proof does not speak of them."
    if slack < 0:
        return "The overrides go past your limits, so the proof does not speak of these prices."
    if all(line.held for line in price_list.prices) and not price_list.changes:
        return "The evidence supports no move. Add history, or vary some prices, and fit again."
    if certificate.gap < 1e-6:
        return f"{rivals} earns more {price_list.objective}."
    if any(line.overridden for line in price_list.prices):
        return f"{rivals} earns over {amount(max(slack, 0.01))} more than this overridden one."
    whole = "gain" if certificate.objective > certificate.current else "total"
    share = percent(certificate.gap) if certificate.gap >= 0.001 else "under 0.1%"
    beyond = amount(max(slack, 0.01))
    return f"{rivals} can beat this one by more than {beyond}, which is {share} of the {whole}."


def rule_outcomes(price_list: PriceList) -> list[tuple[RuleOutcome, str]]:
    """Each outcome once, with where it holds if there are zones. Broken rules lead."""
    alike: dict[tuple, list[str]] = {}
    first: dict[tuple, RuleOutcome] = {}
    for outcome in sorted(price_list.rules, key=lambda outcome: outcome.status != "broken"):
        key = outcome.rule, outcome.status, outcome.detail
        alike.setdefault(key, []).append(outcome.zone)
        first.setdefault(key, outcome)
    every = {line.zone for line in price_list.prices}

    def where(zones: list[str]) -> str:
        if len(every) == 1:
            return ""
        return "In every zone." if every == set(zones) else f"In {name_some(zones)}."

    return [(first[key], where(zones)) for key, zones in alike.items()]


def past_start(price_list: PriceList) -> str | None:
    start = price_list.effective_date
    if isinstance(start, datetime.date) and start < datetime.date.today():
        return f"These prices were made to start on {when(start)}, which is past."
    return None


def settings(options: OptimizeOptions) -> list[str]:
    """What was asked of the optimizer, a sentence for each thing."""
    ladder, zones = options.ladder, options.zones
    own = [
        name
        for name, zone in zones.items()
        if isinstance(zone, Zone)
        and (zone.costs or zone.current_prices or zone.rules or not zone.inherit_rules)
    ]
    rise, cut, least = (f"{100 * x:g}%" for x in (ladder.rise, ladder.cut, ladder.min_change))
    said = [
        (True, f"the most {options.objective}, with rises of up to {rise} and cuts of up to {cut}"),
        (ladder.min_change, f"no move of under {least}"),
        (ladder.endings, f"prices that end in {name_some(f'{x:g}' for x in ladder.endings)}"),
        (ladder.below_cost, "prices may go below cost"),
        (ladder.outside_seen, "prices may go outside those seen"),
        (ladder.prices, f"ladders given for {name_some(ladder.prices)}"),
        (options.caution, f"a caution of {options.caution:g} standard errors"),
        (zones, f"{count(len(zones), 'zone')}: {name_some(zones)}"),
        (own, f"costs, prices or rules of their own in {name_some(own)}"),
        (options.costs, f"new costs: {_by_product(options.costs)}"),
        (options.current_prices, f"current prices: {_by_product(options.current_prices)}"),
        *(
            (True, f"planned: {factor(name)} {_planned(value)}")
            for name, value in options.horizon.factors.items()
        ),
        *(
            (True, f"{rule}{', if it can be kept' * bool(rule.priority)}")
            for rule in options.rules[:MOST_RULES]
        ),
        (options.rules[MOST_RULES:], count(len(options.rules) - MOST_RULES, "more rule")),
    ]
    return [f"{words[0].upper()}{words[1:]}." for applies, words in said if applies]


def _planned(value: object) -> str:
    if isinstance(value, dict):
        return f"for {name_some(value)}"
    values = value if isinstance(value, list) else [value]
    return "at " + ", ".join(x if isinstance(x, str) else f"{x:g}" for x in values)


def _by_product(amounts: dict[str, float]) -> str:
    return name_some(f"{product} at {price(value, 0.01)}" for product, value in amounts.items())
