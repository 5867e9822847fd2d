"""Each kernel's loss against a plain fit by SciPy."""

import numpy as np
import pytest
from scipy import optimize, special, stats

from benchmarks.causal.networks import NOISES
from pricerung.causal.learning import learn
from pricerung.causal.options import SearchOptions
from pricerung.causal.variables import Variable

ROWS = 600
COST = 0.5 * np.log(ROWS)


def fit(x, y, kind="continuous", **options):
    """The score and law of y on all columns of x, less the penalty of the coefficients."""
    parents = [Variable(f"x{i}", column, modelled=False) for i, column in enumerate(x.T)]
    required = [(parent.name, "y") for parent in parents]
    found = learn(
        [*parents, Variable("y", y, kind)],
        SearchOptions(**options),
        required=required,
        strictness=0,
    )
    return found.scores["y"] - COST * x.shape[1] * (y.size // len(y)), found.laws["y"]


def draw(noise, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(ROWS, 3)) @ rng.normal(size=(3, 3))
    return x, np.c_[x, np.ones(ROWS)], 40 * (x @ [1, -0.5, 0.2] + NOISES[noise](rng, ROWS)) + 7


def logistic_loss(design, hit):
    def loss(slopes):
        odds = design @ slopes
        return np.logaddexp(0, odds).sum() - hit @ odds

    return optimize.minimize(loss, np.zeros(design.shape[1])).fun


@pytest.mark.parametrize("options", [{}, {"score": "bic", "penalty": 0.5}])
def test_gaussian(options):
    x, design, y = draw("gaussian")
    residual = y - design @ np.linalg.lstsq(design, y)[0]
    expected = -stats.norm(0, residual.std()).logpdf(residual).sum()
    assert fit(x, y, **options) == (pytest.approx(expected, abs=1e-6), "gaussian")


@pytest.mark.parametrize("outliers", [0, 10])
@pytest.mark.parametrize("seed", range(3))
def test_laplace_is_least_absolute_deviation(seed, outliers):
    x, design, y = draw("laplace", seed)
    y[:outliers] += 5000
    dual = optimize.linprog(-y, A_eq=design.T, b_eq=np.zeros(4), bounds=(-1, 1))
    expected = ROWS * (1 + np.log(2 * -dual.fun / ROWS)) + COST
    assert fit(x, y) == (pytest.approx(expected, abs=0.3), "laplace")


def test_quartic():
    x, design, y = draw("uniform")
    start = np.linalg.lstsq(design, y)[0]
    slopes = optimize.least_squares(lambda b: (y - design @ b) ** 2, start).x
    residual = y - design @ slopes
    law = stats.gennorm(4, scale=(4 * np.mean(residual**4)) ** 0.25)
    assert fit(x, y) == (pytest.approx(COST - law.logpdf(residual).sum(), abs=0.1), "quartic")


@pytest.mark.parametrize("shift", [0, 4])
def test_logistic(shift):
    x, design, _ = draw("gaussian")
    hit = 1.0 * (np.random.default_rng(1).random(ROWS) < special.expit(x @ [2, -1, 0] - shift))
    expected = logistic_loss(design, hit)
    assert fit(x, hit, "binary") == (pytest.approx(expected, abs=0.05), "logistic")


def test_a_categorical_is_a_chain_of_logistic_fits_from_the_commonest_level():
    x, design, y = draw("gaussian")
    level = np.digitize(y, np.quantile(y, [0.2, 0.7]))  # shares 0.2, 0.5 and 0.3
    rest = level != 1
    expected = logistic_loss(design, level == 1) + logistic_loss(design[rest], level[rest] == 2)
    score, _ = fit(x, level[:, None] == [1, 2], "categorical")
    assert score == pytest.approx(expected, abs=0.5)  # the ridge, on steep slopes


def test_separation_gives_a_small_finite_loss():
    x, _, _ = draw("gaussian")
    assert 0 < fit(x, x[:, 0] > 0, "binary")[0] < 20
