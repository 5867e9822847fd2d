"""A model and its price list as one page that needs no server and no network."""

from pricerung.console import views
from pricerung.console.rendering import render
from pricerung.demand.model import DemandModel
from pricerung.pricing.options import OptimizeOptions
from pricerung.pricing.price_list import PriceList
from pricerung.sales.report import QualityReport

# Curves are most of a product's weight in the file, so only those that gain most carry theirs.
MOST_CURVES = 200


def report_page(
    title: str,
    report: QualityReport,
    model: DemandModel,
    options: OptimizeOptions,
    price_list: PriceList,
) -> str:
    by_gain = sorted(price_list.prices, key=lambda line: -abs(line.gain))
    products = list(dict.fromkeys(line.product for line in by_gain))[:MOST_CURVES]
    view = views.ModelView(model, model.elasticities())
    return render(
        "report.html",
        title=title,
        report=report,
        model=model,
        view=view.heading() | view.whole() | {"curves": model.curves(products)},
        prices=views.price_list_view(price_list, options, report, can_override=False),
    )
