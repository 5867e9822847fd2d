import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from typer.testing import CliRunner

import pricerung
from pricerung.cli import app
from tests.running import COMMAND


def run(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def read_prices(name="prices.csv"):
    with Path(name).open(encoding="utf-8-sig") as lines:
        return {row["product"]: float(row["price"]) for row in csv.DictReader(lines)}


@pytest.fixture(autouse=True)
def history(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    history = pricerung.simulate(products=4, days=150, seed=2).history
    history.write_csv("sales.csv")
    return history


def test_price_writes_what_the_library_finds(history):
    result = run("price", "sales.csv", "--report", "report.html")
    price_list = pricerung.optimize(pricerung.fit(history))
    assert result.exit_code == 0
    assert read_prices() == {line.product: line.price for line in price_list.prices}
    assert all(line.reason in result.stdout for line in price_list.prices)
    assert f"+{price_list.profit.uplift:,.0f}" in result.stdout
    assert "Where the gain comes from" in Path("report.html").read_text("utf-8")


def test_options_reach_the_reader_the_model_and_the_optimizer(history):
    history.rename({"date": "when?", "cost": "paid"}).write_csv("odd.csv")
    rules = {
        "model_id": "x",
        "name": "As sent to the API",
        "rules": [{"type": "max_changes", "count": 2}],
        "ladder": {"rungs": 7},
    }
    Path("rules.json").write_text(json.dumps(rules))
    words = "price odd.csv --column date=when? --column cost=paid --column ignore=sunny,rainy"
    words += " --rules rules.json --max-change 10% --optimize ladder.min_change=0.02"
    words += " --read grain=periods --fit link=log --changed --out new.xlsx"
    assert run(*words.split()).exit_code == 0

    model = pricerung.fit(history.drop("sunny", "rainy"), link="log")
    ladder = {"rungs": 7, "max_change": 0.1, "min_change": 0.02}
    lines = pricerung.optimize(model, rules=rules["rules"], ladder=ladder).prices
    rows = openpyxl.load_workbook("new.xlsx").active.iter_rows(min_row=2, values_only=True)
    assert {row[0]: row[3] for row in rows} == {x.product: x.price for x in lines if x.change}


def test_a_rule_that_binds_in_many_zones_is_said_once():
    history = pricerung.simulate(products=4, stores=3, days=150, seed=2).history
    history.write_csv("sales.csv")
    zones = {store: [store] for store in history["store"].unique()}
    rules = {"zones": zones, "rules": [{"type": "max_changes", "count": 1}]}
    Path("rules.json").write_text(json.dumps(rules))
    lines = run("price", "sales.csv", "--rules", "rules.json").stdout.splitlines()
    (binding,) = [line for line in lines if line.startswith("Binding rule")]
    assert binding.endswith("In every zone.")


def test_a_narrow_terminal_gets_a_line_a_product(history, monkeypatch):
    from pricerung.cli.terminal import out

    monkeypatch.setattr(out, "_force_terminal", True)
    monkeypatch.setattr(out, "_width", 80)
    lines = run("price", "sales.csv").stdout.splitlines()
    products = set(history["product"])
    rows = [n for n, line in enumerate(lines) if any(name in line for name in products)][:4]
    assert rows == list(range(rows[0], rows[0] + 4))


def test_a_name_cannot_steer_the_terminal(history):
    first = history["product"][0]
    history.with_columns(pl.col("product").replace(first, "[/red]a\x1b[2Jb")).write_csv("sales.csv")
    output = run("price", "sales.csv").output
    assert "[/red]a" in output
    assert "\x1b" not in output


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        ("price absent.csv", 2, "does not exist"),
        ("price sales.csv --column date", 2, "ROLE=HEADER"),
        ("price sales.csv --out prices.txt", 2, ".csv"),
        ("price sales.csv --max-change 5", 2, "Write 5% or 0.05"),
        ("simulate --out shop.xlsx", 2, ".csv"),
        ("price sales.csv --column date=nope", 1, "nope"),
        ("price sales.csv --fit lnk=log", 1, "lnk: Unknown field"),
        ("price sales.csv --fit progress=1", 1, "progress: Unknown field"),
        ("price sales.csv --rules sales.csv", 1, "not JSON"),
        ("price sales.csv --column ignore=cost", 1, "revenue"),
        ("price sales.csv --out sales.csv", 1, "would replace"),
        ("price sales.csv --report sales.csv", 1, "would replace"),
        ("price sales.csv --out nowhere/prices.csv", 1, "does not exist"),
        ("price empty.csv", 1, "empty"),
        ("discover empty.csv", 1, "empty"),
        ("simulate --products 0", 1, "products"),
        ("simulate --out nowhere/shop.csv", 1, "No such file"),
    ],
)
def test_bad_input_is_one_plain_error(words, code, cause):
    Path("empty.csv").touch()
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(*words.split())
    assert result.exit_code == code
    assert cause in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_the_default_file_replaces_only_an_earlier_price_file():
    Path("prices.csv").write_text("sku,price\nA,1.99\n")
    assert run("price", "sales.csv").exit_code == 1
    assert Path("prices.csv").read_text() == "sku,price\nA,1.99\n"
    assert run("price", "sales.csv", "--out", "prices.csv").exit_code == 0
    assert run("price", "sales.csv").exit_code == 0


def test_discover_finds_a_collider():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 500))
    pl.DataFrame({"a": a, "b": b, "c": a + b + noise}).write_csv("table.csv")
    result = run("discover", "table.csv", "--out", "graph.json")
    assert {"a -> c", "b -> c"} <= set(result.stdout.splitlines())
    assert len(json.loads(Path("graph.json").read_text())["edges"]) == 2


def test_simulate_writes_the_shop_asked_for():
    words = "simulate --shop counts --products 3 --stores 2 --days 9 --option noise=mixture --out -"
    shop = pricerung.simulate("counts", products=3, stores=2, days=9, noise="mixture")
    assert run(*words.split()).stdout == shop.history.write_csv()


def test_create_prints_the_key_alone_and_list_never_does(tmp_path):
    env = os.environ | {"PRICERUNG_DATABASE_URL": f"sqlite:///{tmp_path}/keys.db"}

    def keys(*words):
        return subprocess.run([COMMAND, "keys", *words], env=env, capture_output=True, text=True)

    (key,) = keys("create", "till", "--scope", "read").stdout.split()
    assert keys("revoke", "till").returncode == 0
    listing = keys("list").stdout
    assert key not in listing
    assert {"till", "read", "revoked"} <= set(listing.split())


def test_help_imports_nothing_heavy():
    script = "import sys, pricerung.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pydantic", "polars", "sqlalchemy", "rich.console"} & set(loaded)


def test_compiling_is_announced_once_and_only_when_it_happens(capsys):
    import numba

    from pricerung.cli.terminal import progress_bar

    double = numba.njit(lambda x: 2 * x)
    with progress_bar():
        double(1), double(1.5)
    assert capsys.readouterr().err.count("Compiling") == 1
    with progress_bar():
        double(1)
    assert capsys.readouterr().err == ""
