from types import SimpleNamespace

import pytest

from pricerung.console import wording


@pytest.mark.parametrize(
    ("price", "unit", "text"),
    [(2.5, 0.01, "2.50"), (1980, 1, "1,980"), (1980, 10, "1,980"), (1.459, 0.01, "1.459")],
)
def test_a_price_is_never_rounded_to_another_price(price, unit, text):
    assert wording.price(price, unit) == text


def test_amounts_keep_their_sign_and_never_show_minus_zero():
    amounts = [wording.amount(x, plus=True) for x in (1234.5678, -3.456, -0.001, None)]
    assert amounts == ["+1,235", "−3.46", "0.00", "–"]


@pytest.mark.parametrize(
    ("bound", "broken", "held", "words"),
    [
        (1100, [], False, "no price list within your limits and rules earns more profit"),
        (1105, [], False, "more than 5, which is 5.0% of the gain"),
        (1100, ["a lock"], False, "does not speak"),
        (1090, [], False, "does not speak"),
        (1100, [], True, "supports no move"),
    ],
)
def test_the_proof_claims_no_more_than_the_certificate(bound, broken, held, words):
    gap = (bound - 1100) / 100
    certificate = SimpleNamespace(objective=1100, current=1000, upper_bound=bound, gap=gap)
    listed = SimpleNamespace(certificate=certificate, objective="profit", broken_hard_rules=broken)
    listed.prices, listed.changes = [SimpleNamespace(held=held, overridden=False)], int(not held)
    assert words in wording.proof(listed)
