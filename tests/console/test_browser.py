"""A pricing manager's way through the console, in a real browser, with keys on."""

import csv
import re
from urllib.parse import quote

import openpyxl
import pytest
from playwright.sync_api import expect

import pricerung
from pricerung.console.report import report_page
from pricerung.pricing.options import OptimizeOptions
from tests.running import running_service


def press(page, name):
    """The button of that name, in the open dialog if there is one."""
    dialog = page.locator("dialog[open]")
    (dialog if dialog.count() else page).get_by_role("button", name=name, exact=True).click()


def field(page, label):
    return page.locator("dialog[open]").get_by_label(label, exact=True)


def products(page):
    return page.locator("[data-table] tbody th")


def expect_refusal(page, status):
    assert len(page.faults) == 1
    assert str(status) in page.faults.pop()


def sign_in(page, service, path="/"):
    page.goto(service.url + path)
    page.get_by_label("API key").fill(service.key)
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Sign out").wait_for()


def expect_model_as_text(page, names):
    expect(page.locator("#product option")).to_have_text(sorted(names))
    for name in names:
        page.get_by_role("button", name=f"Sales of {name}").press("Enter")
        expect(page.locator("#formulas")).to_contain_text(f"units({name}) =")
    page.locator("#demand-curve .js-line").first.wait_for(state="attached")
    assert sorted(page.locator("#heat-map .ytick text").all_text_contents()) == sorted(names)
    assert page.locator("main b").count() == 0


@pytest.fixture(scope="module")
def priced(locked, history):
    """The ids of a dataset, its model and a price list."""
    post = locked.client.post
    dataset = post("/v1/datasets", files={"file": history.write_csv()}).json()["id"]
    model = post("/v1/models?wait=240", json={"dataset_id": dataset}).json()["id"]
    options = {"model_id": model, "ladder": {"max_change": 0.07, "rungs": 5}, "frontier": 3}
    options["rules"] = [{"type": "lock", "products": ["00017"], "name": "Flyer", "priority": 2}]
    options["costs"] = {"__proto__": 1.25}
    return dataset, model, post("/v1/optimizations?wait=240", json=options).json()["id"]


def test_from_upload_to_an_approved_export(page, locked, history, awkward, tmp_path):
    file = tmp_path / "shop.csv"
    history.rename({"cost": "paid"}).write_csv(file)
    sign_in(page, locked)
    page.get_by_label("Sales file").set_input_files(file)
    page.locator("[data-history] .js-line").first.wait_for(state="attached")
    assert sorted(products(page).all_text_contents()) == sorted(awkward)

    press(page, "Correct this")
    field(page, "Sales file").set_input_files(file)
    page.locator("[data-column=paid]").select_option("cost")
    press(page, "Read it again")
    page.get_by_text("Dataset, version 2").wait_for()

    press(page, "Fit a model")
    press(page, "Fit")
    page.get_by_role("button", name="Find prices").wait_for()
    expect_model_as_text(page, awkward)

    press(page, "Find prices")
    field(page, "Kind of rule").select_option("max_changes")
    press(page, "Add this rule")
    page.keyboard.type("2")
    press(page, "Optimize")
    page.get_by_text("Expected gain in profit").wait_for()
    expect(page.locator(".hero")).to_contain_text("2 of 4")
    expect(page.locator(".list")).to_contain_text("At most 2 changes")

    page.get_by_label("Show").select_option("changed")
    expect(products(page)).to_have_count(2)
    chosen = products(page).first.text_content()
    press(page, f"Override {chosen}")
    field(page, "Price").fill("3.33")
    field(page, "Reason").fill("In the flyer")
    press(page, "Set this price")
    page.get_by_text("1 override.").wait_for()
    expect(products(page)).to_have_count(2)  # The filter has survived.

    press(page, "Approve")
    field(page, "Your name").fill("The buyer")
    press(page, "Approve")
    page.get_by_text("Approved by The buyer").wait_for()
    expect(page.get_by_role("button", name="Override")).to_have_count(0)

    press(page, "Export")
    for kind in ("csv", "xlsx"):
        page.locator("[name=format]").select_option(kind)
        with page.expect_download() as download:
            press(page, "Download")
        download.value.save_as(tmp_path / f"prices.{kind}")
    sheet = list(openpyxl.load_workbook(tmp_path / "prices.xlsx").active.iter_rows(min_row=2))
    assert {row[0].data_type for row in sheet} == {"s"}
    assert sorted(row[0].value for row in sheet) == sorted(awkward)
    assert [row[3].value for row in sheet if row[0].value == chosen] == [3.33]
    with (tmp_path / "prices.csv").open(encoding="utf-8-sig") as lines:
        assert "'=1+1" in [row["product"] for row in csv.DictReader(lines)]


def test_a_rerun_keeps_every_option_but_the_one_changed(page, locked, priced):
    sign_in(page, locked, f"/optimizations/{priced[2]}")
    press(page, "Change the rules")
    expect(field(page, "Largest change, %")).to_have_value("7")
    field(page, "Largest change, %").fill("2.9")
    press(page, "Optimize again")
    page.wait_for_url(lambda url: priced[2] not in url)
    page.get_by_text("Expected gain in profit").wait_for()

    ids = priced[2], page.url.rpartition("/")[2]
    before, after = (locked.client.get(f"/v1/optimizations/{id}").json() for id in ids)
    before["options"]["ladder"]["max_change"] = 0.029
    assert after["options"] == before["options"]

    press(page, "Compare")
    page.locator("[name=other]").select_option(priced[2])
    press(page, "Compare")
    pairs = zip(before["prices"], after["prices"], strict=True)
    differing = sorted(a["product"] for a, b in pairs if a["price"] != b["price"])
    assert differing
    expect(products(page)).to_have_count(len(differing))
    expect(page.locator(".sentences strong")).to_have_text([re.compile("rises of up to")] * 2)
    assert sorted(products(page).all_text_contents()) == differing


def test_a_schedule_repeats_a_price_list(page, locked, priced):
    sign_in(page, locked, f"/optimizations/{priced[2]}")
    page.get_by_role("link", name="Schedule", exact=True).click()
    page.locator("[name=cron]").fill("0 5 30 2 *")
    press(page, "Create")
    expect(page.locator("dialog[open] [role=alert]")).to_contain_text("cron")
    expect_refusal(page, 422)
    page.locator("[name=cron]").fill("0 5 * * MON")
    press(page, "Create")
    page.get_by_text("Next run", exact=True).wait_for()
    press(page, "Pause")
    page.get_by_text("No next run").wait_for()
    press(page, "Run now")
    page.get_by_text("Held for review", exact=True).wait_for()  # The sales are years old.

    (schedule,) = locked.client.get("/v1/schedules").json()["items"]
    assert schedule["dataset_id"] == priced[0]
    assert schedule["optimization"]["rules"][0]["name"] == "Flyer"
    assert schedule["optimization"]["costs"] == {"__proto__": 1.25}

    page.get_by_role("link", name="Change", exact=True).click()
    page.locator("[name=cron]").fill("0 6 * * TUE")
    press(page, "Save")
    page.get_by_text("Tuesday").first.wait_for()
    (changed,) = locked.client.get("/v1/schedules").json()["items"]
    assert changed == schedule | {"cron": "0 6 * * TUE"}


def paste(input, text):
    script = """(input, text) => {
      const clipboardData = new DataTransfer();
      clipboardData.setData("text", text);
      input.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    }"""
    input.evaluate(script, text)


def test_a_chain_is_zoned_once_and_keeps_its_rules_after_a_refit(page, locked):
    shop, post = pricerung.simulate(products=3, stores=4, days=120), locked.client.post
    (a, b, c), stores = shop.truth.products, sorted(shop.history["store"].unique())
    dataset = post("/v1/datasets", files={"file": shop.history.write_csv()}).json()["id"]
    model = post("/v1/models?wait=240", json={"dataset_id": dataset}).json()["id"]

    def optimized():
        press(page, "Optimize")
        page.get_by_text("What was asked").wait_for()
        return locked.client.get(f"/v1/optimizations/{page.url.rpartition('/')[2]}").json()

    sign_in(page, locked, f"/models/{model}")
    press(page, "Find prices")
    field(page, "Zones").select_option("named")
    field(page, "Name of the zone").fill("North")
    field(page, "Stores").fill(f"{stores[0]}, {stores[2]}")
    press(page, "Add a zone")
    page.keyboard.type("South")
    page.get_by_role("button", name="Add all other stores").last.click()
    paste(field(page, "New costs"), f"{a}\t0.5\r\n{b}\t0.6\r\n")
    field(page, f"New costs: {b}").press("Enter")  # This must not send the form.
    press(page, "Add this rule")
    paste(field(page, "Products"), f"{b}\n{c}\n")
    first = optimized()
    assert first["options"]["zones"] == {"North": stores[::2], "South": stores[1::2]}
    assert first["options"]["costs"] == {a: 0.5, b: 0.6}
    assert first["options"]["rules"][0]["products"] == [b, c]

    page.get_by_role("button", name=f"Override {a}").first.click()
    field(page, "Price").fill("99")
    field(page, "Set it in every zone").check()
    press(page, "Set this price")
    page.get_by_text("1 override.").wait_for()
    expect(page.locator(".proof")).not_to_contain_text("Proven")
    prices = locked.client.get(f"/v1/optimizations/{first['id']}/prices").json()
    assert [row["price"] for row in prices if row["product"] == a] == [99, 99]
    with page.expect_navigation():
        page.get_by_role("button", name=f"Take back {a}").first.click()
    expect(page.get_by_role("button", name=f"Take back {a}")).to_have_count(1)

    whole = post("/v1/optimizations?wait=240", json={"model_id": model}).json()["id"]
    page.goto(f"{page.url}/compare?other={whole}")
    page.get_by_label("Show").select_option("")
    zones = page.locator("[data-table] tbody td:nth-child(2)")
    expect(zones).to_have_text(["North / all", "South / all"] * 3)
    page.go_back()

    post(f"/v1/datasets/{dataset}/records", files={"file": shop.holdout.write_csv()})
    page.reload()
    press(page, "Approve")
    expect(page.locator("dialog[open]")).to_contain_text("newer sales")
    field(page, "I accept that the overrides break hard rules").check()
    press(page, "Approve")
    page.get_by_text("Approved by").wait_for()

    refit = post("/v1/models?wait=240", json={"dataset_id": dataset}).json()["id"]
    page.goto(f"{locked.url}/models/{refit}")
    press(page, "Find prices")
    second = optimized()
    assert second["options"] == first["options"]  # The sales give no newer cost.
    page.goto(f"{page.url}/compare?other={first['id']}")
    expect(page.locator(".notice")).to_contain_text("their model,")


def test_promotions_are_planned_in_the_form_and_errors_name_its_fields(page, locked):
    shop, post = pricerung.simulate("counts", products=3, days=150), locked.client.post
    dataset = post("/v1/datasets", files={"file": shop.history.write_csv()}).json()["id"]
    model = post("/v1/models?wait=240", json={"dataset_id": dataset}).json()["id"]
    a, b, _ = shop.truth.products
    sign_in(page, locked, f"/models/{model}")
    press(page, "Find prices")
    page.get_by_text("Planned promotions").click()
    field(page, "Promotion “promo”").fill(f"{a}, {b}")
    page.keyboard.press("Enter")
    field(page, f"Promotion “promo”: {b}").fill("0 1")
    field(page, "Periods to price for").fill("2000")
    press(page, "Optimize")
    expect(page.locator("dialog[open] [role=alert]")).to_contain_text("Periods to price for: ")
    expect_refusal(page, 422)
    field(page, "Periods to price for").fill("2")
    press(page, "Optimize")
    page.get_by_text("What was asked").wait_for()
    options = locked.client.get(f"/v1/optimizations/{page.url.rpartition('/')[2]}").json()[
        "options"
    ]
    assert options["horizon"]["factors"] == {"promo": {a: 1, b: [0, 1]}}
    press(page, "Change the rules")
    expect(field(page, f"Promotion “promo”: {b}")).to_have_value("0 1")

    page.goto(f"{locked.url}/schedules")
    assert a in page.locator("#products option").evaluate_all("all => all.map(o => o.value)")


def test_a_refused_file_can_be_sent_again_with_its_columns_named(page, locked, history, tmp_path):
    history.rename({"units": "zz"}).write_csv(tmp_path / "odd.csv")
    sign_in(page, locked)
    page.get_by_label("Sales file").set_input_files(tmp_path / "odd.csv")
    page.get_by_label("Units column").fill("zz")
    expect(page.locator("form [role=alert]")).to_contain_text("units")
    expect_refusal(page, 422)
    press(page, "Upload")
    expect(page.get_by_role("heading", level=1)).to_have_text("odd.csv")


def test_overrides_by_another_key_are_approved_only_by_their_revision(locked, priced):
    post, chief = locked.client.post, locked.command("keys", "create", "chief").stdout.strip()
    id = post("/v1/optimizations?wait=240", json={"model_id": priced[1]}).json()["id"]
    post(f"/v1/optimizations/{id}/overrides", json={"prices": [{"product": "=1+1", "price": 2}]})
    path, headers = f"/v1/optimizations/{id}/approve", {"Authorization": f"Bearer {chief}"}
    body = {"accept_broken_rules": True}
    assert '"revision": 2' in post(path, json=body, headers=headers).json()["detail"]
    assert post(path, json=body | {"revision": 2}, headers=headers).is_success


def test_signing_in_never_leads_to_another_site(page, locked):
    # Another origin on this machine, so that even a fault here sends nothing out.
    elsewhere = locked.url.replace("http://127.0.0.1", "//localhost")
    sign_in(page, locked, f"/sign-in?next={quote(elsewhere)}/models")
    assert page.url == f"{locked.url}/"
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("API key").wait_for()
    page.goto(locked.url)
    assert "/sign-in" in page.url


def test_200_products_are_shown_a_few_at_a_time(page, locked):
    names = [f"P{number}" for number in range(200)]

    def equation(name, rival):
        terms = [(name, -100), (rival, 10)]
        terms = [{"source": f"price:{source}", "coefficient": c} for source, c in terms]
        return {"target": f"units:{name}", "intercept": 300, "terms": terms}

    document = {
        "products": [{"product": name, "price": 2, "cost": 1} for name in names],
        "equations": [equation(name, names[index - 1]) for index, name in enumerate(names)],
    }
    model = locked.client.post("/v1/models/import", json=document).json()["id"]
    sign_in(page, locked, f"/models/{model}")
    page.locator("#product").select_option("P7")
    lines = ["Price of P6 raises: Sales of P7", "Price of P7 raises: Sales of P8"]
    expect(page.locator(".graph .edge.more")).to_have_count(2)
    assert sorted(page.locator(".graph .edge.more").all_text_contents()) == lines
    expect(page.locator(".graph .edge.less")).to_have_text(["Price of P7 lowers: Sales of P7"])

    press(page, "Find prices")
    press(page, "Optimize")
    page.get_by_text("Expected gain in profit").wait_for()
    press(page, "Product")
    press(page, "Next")
    expect(products(page)).to_have_text(names[25:50])


def test_a_job_waits_for_a_worker_and_can_be_cancelled(page, history, tmp_path):
    with running_service(tmp_path, worker=False) as service:
        page.goto(service.url)
        expect(page.locator(".empty")).to_have_count(4)
        dataset = service.client.post("/v1/datasets", files={"file": history.write_csv()}).json()
        model = service.client.post("/v1/models", json={"dataset_id": dataset["id"]}).json()
        page.reload()
        page.get_by_text("Waiting for a worker").wait_for()
        press(page, "Cancel")
        page.get_by_text("Cancelled").wait_for()
        assert service.client.get(f"/v1/models/{model['id']}").json()["status"] == "cancelled"


def test_pages_fit_a_tablet(page, locked, priced):
    page.set_viewport_size({"width": 768, "height": 1024})
    sign_in(page, locked)
    for kind, id in zip(("datasets", "models", "optimizations"), priced, strict=True):
        page.goto(f"{locked.url}/{kind}/{id}")
        page.locator(".main-svg").first.wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") <= 768


def test_a_call_runs_from_the_api_docs(page, locked, priced):
    sign_in(page, locked, "/")
    page.goto(f"{locked.url}/docs")
    operation = page.locator("[id$=list_datasets]")
    operation.locator(".opblock-summary-control").click()
    operation.get_by_role("button", name="Try it out").click()
    operation.get_by_role("button", name="Execute").click()
    expect(operation.locator(".live-responses-table")).to_contain_text(priced[0])


def test_the_report_works_as_a_lone_file(page, history, awkward, tmp_path):
    sales = pricerung.read_sales(history)
    model = pricerung.fit(sales)
    price_list = pricerung.optimize(model)
    report = tmp_path / "report.html"
    text = report_page(awkward[0], sales.report, model, OptimizeOptions(), price_list)
    report.write_text(text, encoding="utf-8")
    requests = []
    page.on("request", lambda sent: requests.append(sent.url))
    page.goto(report.as_uri())

    expect_model_as_text(page, awkward)
    press(page, "New")
    by_price = sorted(price_list.prices, key=lambda line: -line.price)
    expect(products(page)).to_have_text([line.product for line in by_price])
    page.get_by_role("searchbox").fill("SCRIPT")
    expect(products(page)).to_have_text([awkward[0]])
    expect(page.locator(".hero .gain")).to_have_text(re.compile(f"{price_list.profit.uplift:,.0f}"))
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
