"""Small shops with known elasticities, written apart from `pricerung.simulation`."""

import datetime

import numpy as np
import polars as pl

START = datetime.date(2023, 1, 2)


class Known:
    """Constant elasticities: ln units = ln 200 + elasticities · ln(price ÷ 2) + `lift` + noise."""

    def __init__(self, products=6, days=365, seed=0, spell=1, cross=0.5):
        self.rng = rng = np.random.default_rng(seed)
        self.days, self.names = days, [f"P{i:03}" for i in range(products)]
        self.elasticities = np.diag(rng.uniform(-3.2, -1.8, products))
        for i in range(products if products > 1 else 0):
            self.elasticities[i, (i + 1) % products] = cross
        spells = (np.arange(days)[:, None] + rng.integers(spell, size=products)) // spell
        self.logs = np.take_along_axis(rng.uniform(-0.17, 0.17, (days + 1, products)), spells, 0)
        self.lift = np.zeros((days, products))
        self.noise = rng.normal(0, 0.12, (days, products))

    @property
    def prices(self):
        return np.round(2 * np.exp(self.logs), 2)

    @property
    def mean(self):
        return 200 * np.exp(np.log(self.prices / 2) @ self.elasticities.T + self.lift)

    @property
    def units(self):
        return np.rint(self.mean * np.exp(self.noise - self.noise.var() / 2))

    def table(self, **columns):
        """A column is a constant, one value a day, or days × products."""
        shape = self.logs.shape
        dates = np.datetime64(START) + np.arange(self.days)
        columns = {"date": dates, "product": np.array([self.names]), "cost": 1.2} | columns
        columns = {"price": self.prices, "units": self.units} | columns
        return pl.DataFrame(
            {
                name: np.broadcast_to(v[:, None] if np.ndim(v) == 1 else v, shape).ravel()
                for name, v in columns.items()
            }
        )


def elasticities(model, stores=None):
    """[product, price of] at a price of 2, by finite differences of the response."""
    response = model.response(stores=stores)
    prices = np.full(len(response.products), 2.0)
    steps = np.eye(len(prices)) * 0.01
    changes = [
        response.units(prices * np.exp(s)) / response.units(prices / np.exp(s)) for s in steps
    ]
    return np.log(changes).T / 0.02
