"""`pricerung price`: from a sales file to a price file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pricerung
from pricerung.cli.arguments import Fields, check_output, output_format
from pricerung.cli.terminal import out, print_table, progress_bar, say, warn
from pricerung.console import wording
from pricerung.demand.options import FitOptions
from pricerung.errors import InputError
from pricerung.pricing.export import price_file
from pricerung.pricing.options import OptimizeOptions
from pricerung.pricing.price_list import PriceList
from pricerung.progress import between
from pricerung.sales.options import ReadOptions
from pricerung.sales.report import QualityReport

DEFAULT_OUT = Path("prices.csv")
FORMATS = ("csv", "xlsx", "json")
MOST_ROWS = 50
# In a narrower terminal a reason would wrap to six lines, and bury the prices.
WIDTH_FOR_REASONS = 110


@dataclass(frozen=True)
class Outputs:
    prices: Path
    report: Path | None
    only_changed: bool

    @classmethod
    def checked(
        cls, prices: Path | None, report: Path | None, changed: bool, inputs: list[Path | None]
    ) -> Self:
        if prices is None and DEFAULT_OUT.exists() and not _is_price_file(DEFAULT_OUT):
            raise InputError(
                f"{DEFAULT_OUT} is here already, and pricerung did not write it.",
                "Say where the prices should go with --out.",
            )
        prices = prices or DEFAULT_OUT
        output_format(prices, FORMATS)
        check_output(prices, inputs)
        if report:
            check_output(report, [*inputs, prices])
        return cls(prices, report, changed)


def _is_price_file(path: Path) -> bool:
    with path.open("rb") as file:
        return b"product,zone,current_price,price," in file.readline(200)


def run(
    file: Path, side: list[Path], reading: Fields, fitting: Fields, pricing: Fields, to: Outputs
) -> None:
    # A misspelt option is refused before the slow part.
    ReadOptions.parse(reading)
    FitOptions.parse(fitting)
    asked = OptimizeOptions.parse(pricing)
    with progress_bar() as progress:
        progress(0, "Reading the sales")
        with _options_go_in("--column ROLE=HEADER, --column ROLE.value=NAME or --read KEY=VALUE"):
            sales = pricerung.read_sales(file, side=side, **reading)
        _refuse_profit_without_costs(sales.report, asked)
        with _options_go_in("--fit KEY=VALUE"):
            model = pricerung.fit(sales, progress=between(progress, 0.1, 0.7), **fitting)
        with _options_go_in("--optimize KEY=VALUE or --rules FILE"):
            price_list = pricerung.optimize(model, progress=between(progress, 0.7, 0.95), **pricing)
        kind = output_format(to.prices, FORMATS)
        to.prices.write_bytes(price_file(price_list, kind, changed=to.only_changed))
        if to.report:
            from pricerung.console.report import report_page

            progress(0.95, "Writing the report")
            page = report_page(file.name, sales.report, model, asked, price_list)
            to.report.write_text(page, encoding="utf-8")

    _print_reading(sales.report)
    if backtest := model.backtest:
        error, naive = wording.percent(backtest.wape), wording.percent(backtest.naive_wape)
        say(f"Forecast error on periods not seen: {error}, against {naive} for a naive forecast.")
    out.line()
    _print_prices(price_list)
    _print_outlook(price_list, sales.report)
    warn(dict.fromkeys([*sales.report.warnings, *model.warnings, *price_list.warnings]))
    say(f"Wrote {to.prices}" + (f" and {to.report}" if to.report else ""))


@contextmanager
def _options_go_in(flags: str) -> Iterator[None]:
    """Remedies name options as the API does, in backticks or JSON. This adds the flags."""
    try:
        yield
    except InputError as error:
        if "`" in error.remedy or '{"' in error.remedy:
            error.remedy += f" On the command line, use {flags}."
        raise


def _refuse_profit_without_costs(report: QualityReport, asked: OptimizeOptions) -> None:
    """The optimizer would refuse too, but only after the fit."""
    if asked.objective == "profit" and not (report.has_costs or asked.costs or asked.zones):
        raise InputError(
            "Profit needs costs, and the sales have none.",
            "Give costs with --column cost=HEADER, --side FILE or `costs` in --rules FILE, "
            "or use --objective revenue.",
        )


def _print_reading(report: QualityReport) -> None:
    say(
        f"Read {wording.count(report.products, 'product')} in "
        f"{wording.count(len(report.stores), 'store')}, "
        f"{wording.when(report.start)} to {wording.when(report.end)}."
    )
    for aside in report.set_aside:
        say(f"Set aside {wording.count(aside.rows, 'row')}: {aside.reason}")


def _print_prices(price_list: PriceList) -> None:
    lines, unit = price_list.prices, price_list.currency_unit
    zoned = len({line.zone for line in lines}) > 1
    shown = sorted(lines, key=lambda line: -abs(line.gain))[:MOST_ROWS]
    largest = wording.largest_gain(price_list)
    rows = [
        (
            line.product + (f" ({line.zone})" if zoned else ""),
            wording.price(line.current_price, unit),
            wording.price(line.price, unit),
            wording.percent(line.change, plus=True) if line.change else "",
            wording.amount(line.gain, plus=True, beside=largest) if line.change else "",
            line.reason,
        )
        for line in shown
    ]
    figures = ("Now", "New", "Change", "Gain")
    if out.is_terminal and out.width < WIDTH_FOR_REASONS:
        print_table(("Product", *figures), [row[:-1] for row in rows], figures)
        say("The reasons are in the price file, and are shown here in a wider window.")
    else:
        print_table(("Product", *figures, "Reason"), rows, figures)
    if len(lines) > len(shown):
        say(f"… and {len(lines) - len(shown):,} more in the price file.")
    out.line()


def _print_outlook(price_list: PriceList, report: QualityReport) -> None:
    forecast = wording.aim(price_list)
    say(
        f"Expected {price_list.objective} {wording.amount(forecast.uplift, plus=True)} "
        f"({wording.percent(wording.growth(forecast), plus=True)}) over "
        f"{wording.horizon(price_list, report)}, "
        f"with {wording.count(price_list.changes, 'change')}.",
        style="bold",
    )
    if forecast.uplift_interval and price_list.changes:
        say(f"90% interval: {wording.interval(forecast)}.")
    say(wording.proof(price_list))
    for outcome, where in wording.rule_outcomes(price_list)[: wording.MOST_RULES]:
        said = (f"{outcome.status.capitalize()} rule: {outcome.rule}.", where, outcome.detail)
        say(" ".join(filter(None, said)))
