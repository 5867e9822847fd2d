"""The search of a whole problem, one component at a time."""

from typing import NamedTuple

from pricerung.causal import exact, local
from pricerung.causal.clock import Clock
from pricerung.causal.exact import Proof
from pricerung.causal.families import Scorer, new_scorer
from pricerung.causal.local import Parents
from pricerung.causal.options import SearchOptions


class Outcome(NamedTuple):
    parents: Parents
    proof: Proof
    search: str


def search(scorer: Scorer, options: SearchOptions, clock: Clock, share: float = 1) -> Outcome:
    """A local search finds a good graph, whose score then bounds A*.

    Prior knowledge orders the components of the allowed edges, so each is solved on its own.
    """
    problem = scorer.problem
    rough = None
    if problem.mixed:  # the Gaussian score needs no pass over the rows, and gets most edges right
        rough = new_scorer(problem._replace(mixed=False), options.memory_limit * 0.1)
    parents: Parents = {}
    proof, ordered, done = Proof.OPTIMAL, False, clock.share
    for members in exact.components(problem.rules > 0):
        clock.advance(done + share * len(parents) / len(problem.nodes), "Searching the orders")
        if not problem.rules[members].any():
            parents[int(members[0])] = []
            continue
        order = local.first_order(problem, members) if len(members) > 1 else members.tolist()
        found = {node: local.required_terms(problem, node) for node in order}
        if rough:
            found = local.improve(rough, found, options.effort, options.seed, clock)
        found = local.improve(scorer, found, _effort(options, len(members)), options.seed, clock)
        proven = Proof.NONE
        if options.search != "local":
            clock.advance(done + share * (len(parents) + len(found) / 2) / len(problem.nodes), "A*")
            found, proven = exact.prove(scorer, found, options, clock)
        parents |= found
        proof, ordered = min(proof, proven), ordered or len(members) > 1
    name = "local" if proof == Proof.NONE else "astar" if ordered else "foba"
    return Outcome(parents, proof, name)


def _effort(options: SearchOptions, size: int) -> int:
    """A sweep that beats the local search must run again to trace its path, so try harder first."""
    return options.effort * (20 if options.search == "astar" and 26 <= size <= 32 else 1)
