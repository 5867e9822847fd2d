"""Weather and calendar: what moves a shop from outside."""

import numpy as np
from numpy.typing import NDArray

from pricerung.arrays import Floats

SEASONS = ("spring", "summer", "autumn", "winter")
# The nine factors of Wei, Feng and Liu (2018), section 4.1.
WEI_FACTORS = ("temperature", *SEASONS, "vacation", "promotion", "sunny", "rainy")


def draw_factors(dates: NDArray[np.datetime64], rng: np.random.Generator) -> dict[str, NDArray]:
    days = len(dates)
    day_of_year = (dates - dates.astype("datetime64[Y]")).astype(int)
    season = (dates.astype("datetime64[M]").astype(int) - 2) % 12 // 3
    spells = np.convolve(rng.normal(0, 3, days), 0.6 ** np.arange(12))[:days]
    sky = rng.random(days)
    flags = {
        **{name: season == number for number, name in enumerate(SEASONS)},
        "vacation": rng.random(days) < 0.25,
        "promotion": rng.random(days) < 0.15,
        "sunny": sky < 0.45,
        "rainy": sky > 0.75,
        "weekend": ~np.is_busday(dates),
    }
    return {
        "temperature": np.round(15 - 9 * np.cos(2 * np.pi * (day_of_year - 20) / 365) + spells, 1),
        **{name: flag.astype(np.int8) for name, flag in flags.items()},
    }


def standardised(factors: dict[str, NDArray], names: tuple[str, ...]) -> Floats:
    """Days × factors, where 1 is a flag that is on or one usual swing of the temperature."""
    columns = [(factors[n] - 15) / 7.5 if n == "temperature" else factors[n] for n in names]
    return np.column_stack(columns).astype(float)
