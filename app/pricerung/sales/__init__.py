"""Files and frames in, one checked `Sales` history out. `reading` is the way in.

Bytes to cells:    files, frames, sheets
Cells to records:  layout (headers, wide), records (cells, dates, numbers)
Records kept:      keys, grain, screening, amounts, merging, side
Records to table:  building (periods, summing, till_prices, gaps, factors, regular_price, shelf)
The reply:         tally, evidence, report
"""
