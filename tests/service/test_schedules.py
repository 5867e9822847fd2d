import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa
from standardwebhooks import Webhook

from pricerung.service.schedules.cron import next_tick
from pricerung.service.schedules.tables import ScheduleRow
from tests.running import eventually
from tests.service.helpers import (
    finished,
    fit,
    items,
    ok,
    optimize,
    problem,
    receiver,
    send,
    shop,
    upload,
)

LEAP_DAY = "0 5 29 2 *"


def fresh_history(**options):
    history = shop(**options).history
    return history.with_columns(pl.col("date") + (date.today() - history["date"].max()))


def schedule(client, dataset_id, **fields):
    body = {"dataset_id": dataset_id, "cron": LEAP_DAY} | fields
    return f"/v1/schedules/{ok(client.post('/v1/schedules', json=body), 201)['id']}"


def prices(client, run, field="price"):
    lines = ok(client.get(f"/v1/optimizations/{run['optimization_id']}"))["prices"]
    return {line["product"]: line[field] for line in lines}


def ticks(cron, start, hours):
    at, found = start, []
    while (at := next_tick(cron, "Europe/Paris", at)) < start + timedelta(hours=hours):
        found.append(at)
    return found


@pytest.mark.parametrize("night", [(2027, 3, 27, 20), (2027, 10, 30, 20)])
def test_a_time_that_a_clock_change_skips_or_repeats_fires_once(night):
    start = datetime(*night, tzinfo=UTC)
    [tick] = ticks("30 2 * * *", start, 12)
    # However late the run starts, the next tick is on the next day.
    for minutes in range(0, 180, 5):
        following = next_tick("30 2 * * *", "Europe/Paris", tick + timedelta(minutes=minutes))
        assert following - tick > timedelta(hours=20)
    assert len(ticks("30 * * * *", start, 12)) == 12


@pytest.mark.parametrize(
    "fields",
    [
        {"cron": "0 0 30 2 *"},
        {"cron": "* * * * * *"},
        {"cron": "61 * * * *"},
        {"cron": "0 5 * * *", "timezone": "Mars/Olympus"},
    ],
)
def test_an_impossible_timetable_is_refused(client, fields):
    reply = client.post("/v1/schedules", json={"dataset_id": "demo"} | fields)
    assert list(fields)[-1] in problem(reply, 422)


def test_missed_ticks_fire_once_and_a_paused_schedule_not_at_all(client, database):
    path = schedule(client, upload(client), cron="0 0 1 1 *")
    overdue = sa.update(ScheduleRow).filter_by(id=path.rsplit("/")[-1])
    with database.connect() as connection:
        connection.execute(overdue.values(next_run_at=datetime(2020, 1, 1, tzinfo=UTC)))
    eventually(lambda: any(run["status"] == "ready" for run in items(client, f"{path}/runs")))
    [run] = items(client, f"{path}/runs")
    assert run["due_at"].startswith("2020-01-01")
    assert "stale" in run["review"]
    assert ok(client.get(path))["next_run_at"].startswith(f"{date.today().year + 1}-01-01")
    assert ok(client.post(f"{path}/pause"))["next_run_at"] is None
    assert ok(client.patch(path, json={"cron": "0 0 2 1 *"}))["paused"]
    assert "-01-02" in ok(client.post(f"{path}/resume"))["next_run_at"]


def test_runs_do_not_overlap_refit_only_on_change_and_tell_the_webhook(client):
    with receiver() as (url, received):
        body = {"dataset_id": upload(client, fresh_history()), "cron": LEAP_DAY}
        made = ok(client.post("/v1/schedules", json=body | {"webhook": url, "auto_approve": True}))
        path = f"/v1/schedules/{made['id']}"
        first = ok(client.post(f"{path}/runs"), 202)
        assert "overlap" in problem(client.post(f"{path}/runs"), 409)
        first = ok(client.get(f"{path}/runs/{first['id']}?wait=240"))
        second = finished(client, f"{path}/runs")
        eventually(lambda: len(received) == 5)
    assert (first["refitted"], second["refitted"]) == (True, False)
    assert (first["model_id"], first["review"]) == (second["model_id"], None)
    assert "already been approved" in second["review"]
    repointed = ok(client.patch(path, json={"webhook": url}))
    assert (repointed["webhook_id"], repointed["webhook_secret"]) == (made["webhook_id"], None)
    events = [Webhook(made["webhook_secret"]).verify(body, head) for _, head, body in received]
    assert sorted(event["type"] for event in events) == sorted(
        ["optimization.ended", "run.ended"] * 2 + ["optimization.approved"]
    )
    assert made["webhook_secret"] not in json.dumps(ok(client.get(path)))
    assert first["id"] in problem(client.delete(f"/v1/models/{first['model_id']}"), 409)
    ok(client.delete(path), 204)
    ok(client.delete(f"/v1/optimizations/{first['optimization_id']}"), 204)


@pytest.mark.parametrize("by_hand", [False, True])
def test_runs_do_not_compound_their_change_limit(client, by_hand):
    history = fresh_history().with_columns(cost=pl.col("cost").cast(pl.Float64))
    dataset = upload(client, history)
    today = history.filter(pl.col("date") == pl.col("date").max())
    # At these costs each price wants to rise for as long as it may.
    costs = dict(history.group_by("product").agg(pl.col("price").median()).iter_rows())
    options = {"ladder": {"max_increase": 0.05, "outside_seen": True}, "costs": costs}
    if by_hand:
        first = {"optimization_id": optimize(client, fit(client, dataset), **options)["id"]}
        ok(client.post(f"/v1/optimizations/{first['optimization_id']}/approve"))
    path = schedule(client, dataset, optimization=options)
    if not by_hand:
        first = finished(client, f"{path}/runs")
    start, raised = prices(client, first, "current_price"), prices(client, first)
    assert all(raised[product] > 1.03 * start[product] for product in start)

    shelved = today.with_columns(price=pl.col("product").replace_strict(raised), promo=0)
    week = pl.concat(shelved.with_columns(pl.col("date") + timedelta(day)) for day in range(1, 8))
    ok(send(client, week, f"/v1/datasets/{dataset}/records"))
    second = finished(client, f"{path}/runs")
    assert prices(client, second, "current_price") == raised
    assert all(price <= 1.05 * start[name] + 1e-9 for name, price in prices(client, second).items())

    ok(client.patch(path, json={"max_drift": 0.5}))
    third = prices(client, finished(client, f"{path}/runs"))
    assert all(third[product] > 1.05 * start[product] for product in start)


def test_a_worse_backtest_is_held_until_a_person_accepts_it(client):
    history = fresh_history()
    dataset = upload(client, history)
    path = schedule(client, dataset, auto_approve=True)
    assert finished(client, f"{path}/runs")["review"] is None

    noise = np.random.default_rng(0).lognormal(0, 0.5, history.height)
    ok(
        send(
            client,
            history.with_columns((pl.col("units") * noise).round()),
            f"/v1/datasets/{dataset}/records",
        )
    )
    for _ in range(2):
        run = finished(client, f"{path}/runs")
        assert "backtest got worse" in run["review"]
    ok(client.post(f"/v1/optimizations/{run['optimization_id']}/approve"))
    assert "got worse" not in (finished(client, f"{path}/runs")["review"] or "")


def test_a_run_fails_with_the_reason_of_its_job(client):
    path = schedule(client, upload(client, shop().history.drop("cost")))
    run = ok(client.post(f"{path}/runs?wait=240"))
    assert run["status"] == "failed"
    assert "revenue" in run["error"]["detail"]


def test_a_drift_cap_holds_from_the_first_run_and_yields_to_a_hard_rule(client):
    floor = {"type": "price_range", "products": ["Tortilla Chips"], "min": 2.7}
    path = schedule(client, "demo", max_drift=0.03, optimization={"rules": [floor]})
    run = finished(client, f"{path}/runs")
    changes = prices(client, run, "change")
    assert changes.pop("Tortilla Chips") > 0.08
    assert 0 < max(map(abs, changes.values())) <= 0.03 + 1e-9
    assert "drift" in run["review"]


def test_options_that_could_never_run_are_refused_at_once(client):
    options = {"rules": [{"type": "lock", "products": ["Tortila Chips"]}]}
    body = {"dataset_id": "demo", "cron": LEAP_DAY, "optimization": options}
    assert "Tortila" in problem(client.post("/v1/schedules", json=body), 422)
    nulled = client.patch(schedule(client, "demo"), json={"model": None, "optimization": {}})
    assert "model" in problem(nulled, 422)


def test_a_run_does_not_take_back_approved_prices_by_itself(client):
    history = fresh_history()
    dataset = upload(client, history)
    by_hand = optimize(client, fit(client, dataset))["id"]
    ok(client.post(f"/v1/optimizations/{by_hand}/approve"))
    restated = history.head(1).with_columns(pl.col("units") + 1)
    ok(send(client, restated, f"/v1/datasets/{dataset}/records"))
    path = schedule(client, dataset, auto_approve=True, optimization={"ladder": {"max_change": 0}})
    run = finished(client, f"{path}/runs")
    assert f"approved in {by_hand}, and this list takes them back" in run["review"]
    assert ok(client.get(f"/v1/optimizations/{by_hand}"))["replaced_by"] is None


def test_a_fixed_cost_that_the_sales_contradict_holds_the_run(client):
    path = schedule(client, "demo", optimization={"costs": {"Tortilla Chips": 0.5}})
    assert "fixes the cost of Tortilla Chips" in finished(client, f"{path}/runs")["review"]
