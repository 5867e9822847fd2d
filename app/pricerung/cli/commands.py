"""The commands and their options."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option
from typer.core import TyperGroup

from pricerung.cli.arguments import (
    column_mapping,
    given,
    merged,
    output_format,
    rules_file,
    settings,
    share,
)
from pricerung.errors import PricerungError


class _PlainErrors(TyperGroup):
    """An error that the user can act on is one message and exit code 1. Misuse is code 2."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # as into `head`: Typer ends quietly
        except PricerungError as error:
            message = str(error)
        except OSError as error:
            message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        except MemoryError:
            message = "The machine ran out of memory."
        from pricerung.cli.terminal import printable

        print(f"Error: {printable(message)}", file=sys.stderr)
        raise typer.Exit(1)


app = typer.Typer(
    cls=_PlainErrors,
    help="Sales history in, prices out, with a proof of how near the best they are.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
keys = typer.Typer(help="Make, list and revoke API keys.", no_args_is_help=True)

DataFile = Annotated[
    Path, Argument(metavar="FILE", exists=True, dir_okay=False, help="CSV, xlsx, Parquet or JSON.")
]
Seed = Annotated[int | None, Option(help="The same seed gives the same result.")]


def _settings_of(what: str) -> Any:
    return Option(metavar="KEY=VALUE", help=f"Any option of {what}. Repeat it for more.")


def _output(purpose: str) -> Any:
    return Option(metavar="FILE", dir_okay=False, help=purpose)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("pricerung", version("pricerung"))
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def price(
    file: DataFile,
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=HEADER", help="Say which column holds what, such as date=week."),
    ] = None,
    side: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE", exists=True, dir_okay=False, help="A table of factors or of products."
        ),
    ] = None,
    rules: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="JSON: a list of rules, or any options of an optimization.",
        ),
    ] = None,
    objective: Annotated[
        Literal["profit", "revenue"] | None, Option(help="What to maximise.  [default: profit]")
    ] = None,
    max_change: Annotated[
        float | None,
        Option(metavar="SHARE", parser=share, help="The largest move of a price.  [default: 15%]"),
    ] = None,
    out: Annotated[
        Path | None, _output("The price file: .csv, .xlsx or .json.  [default: prices.csv]")
    ] = None,
    changed: Annotated[bool, Option("--changed", help="Write only the changed prices.")] = False,
    report: Annotated[Path | None, _output("Also write the model and prices as one page.")] = None,
    read: Annotated[list[str] | None, _settings_of("an upload, such as date_order=dmy")] = None,
    fit: Annotated[list[str] | None, _settings_of("a model, such as country=US")] = None,
    optimize: Annotated[
        list[str] | None, _settings_of("an optimization, such as ladder.endings=[0.49,0.99]")
    ] = None,
) -> None:
    """Turn a sales file into a price file, with no server."""
    reading = merged(settings(read), given(columns=column_mapping(column)))
    fitting = settings(fit)
    shortcuts = given(objective=objective, ladder=given(max_change=max_change))
    optimizing = merged(rules_file(rules), settings(optimize), shortcuts)

    from pricerung.cli import pricing

    outputs = pricing.Outputs.checked(out, report, changed, inputs=[file, *(side or []), rules])
    pricing.run(file, side or [], reading, fitting, optimizing, outputs)


@app.command()
def discover(
    file: DataFile,
    score: Annotated[Literal["mic", "bic"] | None, Option(help="[default: mic]")] = None,
    search: Annotated[
        Literal["auto", "astar", "triplet", "local"] | None, Option(help="[default: auto]")
    ] = None,
    penalty: Annotated[float | None, Option(help="Higher gives fewer edges.")] = None,
    seed: Seed = None,
    option: Annotated[list[str] | None, _settings_of("discovery, such as bootstrap=100")] = None,
    out: Annotated[Path | None, _output("Write the graph: .json, .dot or .graphml.")] = None,
) -> None:
    """Find the causal graph of any table."""
    options = merged(
        settings(option), given(score=score, search=search, penalty=penalty, seed=seed)
    )

    from pricerung.cli import discovery

    discovery.run(file, options, out)


@app.command()
def simulate(
    shop: Annotated[
        str, Option(metavar="KIND", help="wei, traffic, shock, halo, counts, leak or demo.")
    ] = "wei",
    products: Annotated[int | None, Option(help="[default: 40 for wei, else 20]")] = None,
    categories: int = 1,
    stores: int = 1,
    days: Annotated[int | None, Option(help="[default: 365]")] = None,
    seed: Seed = None,
    option: Annotated[
        list[str] | None, _settings_of("the simulator, such as noise=mixture")
    ] = None,
    out: Annotated[Path, _output("A CSV file, or - for standard output.")] = Path("simulated.csv"),
) -> None:
    """Write the sales history of a simulated shop."""
    if str(out) != "-":
        output_format(out, ("csv",))

    from pricerung.simulation import shops

    sizes = given(products=products, categories=categories, stores=stores, days=days, seed=seed)
    made = shops.simulate(**merged(given(shop=shop), sizes, settings(option)))
    if str(out) == "-":
        sys.stdout.write(made.history.write_csv())
        return
    with out.open("wb") as stream:
        made.history.write_csv(stream)
    print(f"{made.name}: wrote {made.history.height:,} rows to {out}")


@app.command()
def serve(
    host: Annotated[str, Option(help="Any address but loopback needs an API key.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    demo: Annotated[bool, Option("--demo", help="Start with a simulated shop, priced.")] = False,
    worker: Annotated[bool, Option(help="Also run jobs in this process.")] = True,
) -> None:
    """Run the API, the console and a worker."""
    from pricerung.console.routes import install
    from pricerung.service import server

    server.serve(host, port, demo=demo, worker=worker, extend=install)


@app.command()
def worker() -> None:
    """Run jobs, and answer no HTTP."""
    from pricerung.service import server

    server.work()


app.add_typer(keys, name="keys")


def _migrate() -> None:
    """These commands may be the first thing ever to open the database."""
    from pricerung.service.migration import migrate

    migrate()


@keys.command("create")
def create_key(
    name: str,
    scope: Annotated[
        list[str] | None, Option(help="read, write or approve. Repeat it.  [default: all three]")
    ] = None,
) -> None:
    """Make a key and print it. It cannot be shown again."""
    from pricerung.service.keys import operations, schemas

    request = schemas.KeyRequest.parse({"name": name, "scopes": scope or schemas.SCOPES})
    _migrate()
    print(operations.create(request))


@keys.command("list")
def list_keys() -> None:
    """List the keys, without their secrets."""
    from pricerung.cli.terminal import print_table
    from pricerung.service.keys import operations

    _migrate()
    rows = [
        (
            key.name,
            " ".join(key.scopes),
            f"{key.created_at:%F}",
            "revoked" if key.revoked_at else "active",
        )
        for key in operations.listing()
    ]
    print_table(("Name", "Scopes", "Made", "Status"), rows)


@keys.command("revoke")
def revoke_key(name: str) -> None:
    """Stop a key from working, at once."""
    from pricerung.service.keys import operations

    _migrate()
    operations.revoke(name)
    print(f"Revoked {name}.")
