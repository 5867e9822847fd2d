import csv
import io
import json
from datetime import datetime

import openpyxl
import pytest

from pricerung import optimize
from pricerung.pricing.export import price_file
from tests.pricing.reference import simple_model

NAMES = ["00017", '=SUM(1,"2")', "café, 1\nkg"]


@pytest.fixture(scope="module")
def price_list():
    model = simple_model(*({"product": name, "price": 2.0} for name in NAMES))
    rules = [{"type": "lock", "products": NAMES[2:]}]
    return optimize(model, rules=rules, horizon={"start": "2024-06-03"})


def csv_rows(data):
    return list(csv.DictReader(io.StringIO(data.decode(), newline="")))


def test_csv_has_exact_codes_printed_prices_and_no_formula(price_list):
    rows = csv_rows(price_file(price_list, "csv"))
    assert [row["product"] for row in rows] == [NAMES[0], f"'{NAMES[1]}", NAMES[2]]
    assert [row["price"] for row in rows] == ["2.30", "2.30", "2.00"]
    assert rows[0]["effective_date"] == "2024-06-03"


def test_xlsx_keeps_text_as_text(price_list):
    sheet = openpyxl.load_workbook(io.BytesIO(price_file(price_list, "xlsx"))).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(n, "s") for n in NAMES]
    assert (sheet["D2"].value, sheet["E2"].value) == (2.3, datetime(2024, 6, 3))


def test_the_rollback_of_the_changes_undoes_them(price_list):
    forth, back = (json.loads(price_file(price_list, "json", True, undo)) for undo in (False, True))
    assert [row["product"] for row in forth] == [row["product"] for row in back] == NAMES[:2]
    assert [(row["current_price"], row["price"]) for row in forth] == [(2.0, 2.3)] * 2
    assert [(row["current_price"], row["price"]) for row in back] == [(2.3, 2.0)] * 2
