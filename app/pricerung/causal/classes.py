"""Which edges of a graph can be turned round: v-structures and Meek's rules."""

from collections.abc import Iterable, Mapping
from itertools import combinations

Arc = tuple[int, int]


class Pattern:
    """A graph whose edges are undirected until a v-structure, a rule or the caller directs them."""

    def __init__(self, parents: Mapping[int, Iterable[int]]) -> None:
        self.into: dict[int, set[int]] = {node: set() for node in parents}
        self.out: dict[int, set[int]] = {node: set() for node in parents}
        self.loose = {node: set(its) for node, its in parents.items()}
        for node, its in parents.items():
            for parent in its:
                self.loose[parent].add(node)
        self.adjacent = {node: set(others) for node, others in self.loose.items()}
        self.direct(
            (parent, node)
            for node, its in parents.items()
            for pair in combinations(its, 2)
            if pair[0] not in self.adjacent[pair[1]]
            for parent in pair
        )

    def undirected(self) -> list[Arc]:
        return sorted((a, b) for a, others in self.loose.items() for b in others if a < b)

    def direct(self, arcs: Iterable[Arc]) -> None:
        """Direct these edges, then all that follow from them."""
        touched: set[int] = set()
        while arcs := [(a, b) for a, b in arcs if b in self.loose[a]]:
            for a, b in arcs:
                self.loose[a].discard(b)
                self.loose[b].discard(a)
                self.out[a].add(b)
                self.into[b].add(a)
                touched |= {a, b} | self.loose[a] | self.loose[b]
            arcs = [(a, b) for a in touched for b in self.loose[a] if self._forced(a, b)]

    def _apart(self, a: int, b: int) -> bool:
        return b not in self.adjacent[a]

    def _forced(self, a: int, b: int) -> bool:
        """Whether b → a would make a cycle or a new v-structure (Meek's rules 1 to 4)."""
        return (
            any(self._apart(c, b) for c in self.into[a])
            or bool(self.out[a] & self.into[b])
            or any(self._apart(c, d) for c, d in combinations(self.loose[a] & self.into[b], 2))
            or any(
                self._apart(c, b)
                for d in self.into[b] & self.adjacent[a]
                for c in self.into[d] & self.loose[a]
            )
        )
