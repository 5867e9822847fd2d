"""The options of causal discovery."""

from typing import Literal

from pydantic import Field

from pricerung.options import Options

MAX_VARIABLES = 5_000
MAX_COLUMNS = 10_000
MAX_LEVELS = 100


class SearchOptions(Options):
    """How graphs are scored and searched."""

    score: Literal["mic", "bic"] = "mic"
    """`mic` fits each variable by the noise law that suits it; `bic` takes all as Gaussian."""
    search: Literal["auto", "astar", "triplet", "local"] = "auto"
    """`auto` is exact where that is quick, and a local search over orders beyond. `astar` spends
    the time and memory limits on a proof. `triplet` is Triplet A*. `local` proves nothing."""
    penalty: float | None = Field(None, ge=0, le=1e6)
    """The λ of −log L + λ·k·log n. By default 0.5 for `mic` and 1 for `bic`, or more for `bic`
    where columns outnumber rows."""
    max_parents: int | None = Field(None, ge=0, le=MAX_VARIABLES)
    """The most parents that a variable may have."""
    weights: Literal["common", "relative"] = "common"
    """`relative` divides each variable's loss by its best loss, as Wei, Feng and Liu do.
    The graph then depends on the columns' units."""
    potential_parents: bool = True
    """Whether A* with FoBa looks only at the parents that FoBa picks from all variables."""
    ancestor_cutting: bool = True
    """Whether A* orders each strongly connected component on its own."""
    effort: int = Field(10, ge=0, le=10_000)
    """About how many fruitless restarts the local search makes for each variable."""
    seed: int = Field(0, ge=0, lt=2**63)
    """One seed gives one graph, unless the time limit is hit."""
    time_limit: float = Field(100, gt=0, le=86_400)
    """Seconds, after which the best graph so far is returned."""
    memory_limit: int = Field(3_000, ge=16, le=1_000_000)
    """Megabytes for the search's own tables."""


class DiscoverOptions(SearchOptions):
    """The search options, and what is known beforehand of a table's columns."""

    tiers: list[list[str]] = Field(default_factory=list)
    """Groups of columns, causes first: no edge runs back to an earlier group.
    A column in no group is free."""
    forbidden: list[tuple[str, str]] = Field(default_factory=list)
    """(parent, child) edges that the graph may not have."""
    required: list[tuple[str, str]] = Field(default_factory=list)
    """(parent, child) edges that the graph must have."""
    categorical: list[str] = Field(default_factory=list)
    """Columns of numbers that are labels. Text columns always are."""
    ignore: list[str] = Field(default_factory=list)
    """Columns to leave out."""
    bootstrap: int = Field(0, ge=0, le=10_000)
    """The number of resamples from which to measure each edge's stability."""
