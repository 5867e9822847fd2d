"""The smallest step of a price, as the prices themselves show it."""

import numpy as np

from pricerung.arrays import Floats


def unit_of(prices: Floats, revenues: Floats | None = None) -> float:
    """1 where sums are whole and large, as in yen; 0.001 where prices need it; else 0.01."""
    if not len(prices):
        return 0.01
    whole = max(_share_on(prices, 1), 0 if revenues is None else _share_on(revenues, 1))
    if whole > 0.98 and np.median(prices) >= 50:
        return 1.0
    if np.median(prices) < 0.05:
        return 0.0001
    return 0.001 if _share_on(prices, 0.001) > 0.98 and _share_on(prices, 0.01) < 0.5 else 0.01


def _share_on(amounts: Floats, step: float) -> float:
    return float((np.abs(amounts / step - np.round(amounts / step)) < 1e-3).mean())
