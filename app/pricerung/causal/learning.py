"""Learn the graph of variables given as arrays."""

from collections.abc import Collection, Sequence
from graphlib import TopologicalSorter

import numpy as np

from pricerung.causal import families
from pricerung.causal.classes import Pattern
from pricerung.causal.clock import Clock
from pricerung.causal.exact import Proof
from pricerung.causal.families import Scorer, score_of
from pricerung.causal.foba import select
from pricerung.causal.knowledge import FORBIDDEN, REQUIRED, Edge, edge_rules
from pricerung.causal.local import Parents, required_terms
from pricerung.causal.losses import LAWS
from pricerung.causal.options import SearchOptions
from pricerung.causal.problem import TIE, Problem, lay_out, set_penalties
from pricerung.causal.search import Outcome, search
from pricerung.causal.triplet import triplet_search
from pricerung.causal.variables import Structure, Variable
from pricerung.progress import Progress, silent

# An edge counts as directed by the score when its reverse is worse by this many nats.
_TELLING = 1.0


def learn(
    variables: Sequence[Variable],
    options: SearchOptions | None = None,
    *,
    forbidden: Collection[Edge] = (),
    required: Collection[Edge] = (),
    closed_tiers: Collection[int] = (),
    sample_size: float | None = None,
    strictness: float = 0.5,
    progress: Progress = silent,
) -> Structure:
    """The best graph found over `variables`.

    No edge joins two variables of a tier in `closed_tiers`. `sample_size` is what the rows are
    worth as evidence, where they are not independent. Under MIC each term costs a further
    `strictness` × log(candidates): ½ suits prediction, and 1 keeps chance edges out of a graph.
    """
    options = options or SearchOptions()
    clock = Clock(options.time_limit, progress)
    rules = edge_rules(variables, forbidden, required, closed_tiers, options.max_parents)
    sample_size = sample_size or len(variables[0].columns)
    problem = lay_out(variables, rules, options, sample_size)
    set_penalties(problem, options, sample_size, strictness)
    if options.weights == "relative":
        _weigh_by_best_loss(problem, options, clock)
    scorer = families.new_scorer(problem, options.memory_limit * 0.25)
    if options.search == "triplet":
        outcome = triplet_search(scorer, options, clock)
    else:
        outcome = search(scorer, options, clock)
    structure = _describe(variables, scorer, outcome, options, clock.timed_out)
    progress(1.0, "Graph found")
    return structure


def _weigh_by_best_loss(problem: Problem, options: SearchOptions, clock: Clock) -> None:
    """Wei's equation 8, per row. A loss can be negative, which would reward a bad fit: use |w|."""
    scorer = families.new_scorer(problem, options.memory_limit * 0.25)
    nodes, weights = problem.nodes, problem.nodes["weight"].copy()
    for node in np.flatnonzero(weights).tolist():
        terms = required_terms(problem, node)
        if clock.running():
            terms = select(scorer, node, terms, 1 * (np.arange(len(nodes)) == node))
        about, chosen = nodes[node], problem.terms[terms]
        size = (chosen["end"] - chosen["first"]).sum() * (
            about["end_target"] - about["first_target"]
        )
        penalty = about["column_cost"] * size + about["term_cost"] * len(terms)
        loss = (score_of(scorer, node, terms) - penalty) / weights[node] / problem.data.shape[1]
        weights[node] /= max(abs(loss), 1e-3)
    nodes["weight"] = weights


def _describe(
    variables: Sequence[Variable],
    scorer: Scorer,
    outcome: Outcome,
    options: SearchOptions,
    timed_out: bool,
) -> Structure:
    problem, names = scorer.problem, [variable.name for variable in variables]
    owner = problem.terms["owner"].tolist()
    chosen = dict(sorted(outcome.parents.items()))
    pattern = _pattern(scorer, chosen)
    undirected = set(pattern.undirected())
    chosen = _settle_ties(scorer, chosen, pattern)

    parents: dict[str, dict[str, tuple[int, ...]]] = {name: {} for name in names}
    scores, laws, loose = {}, {}, []
    for node, terms in chosen.items():
        its = parents[names[node]]
        for term in terms:
            parent = variables[owner[term]]
            columns: tuple[int, ...] = (term - int(problem.nodes["first_term"][owner[term]]),)
            if parent.kind == "categorical":
                columns = tuple(range(parent.columns.size // len(parent.columns)))
            its[parent.name] = its.get(parent.name, ()) + columns
        for other in sorted({owner[term] for term in terms}):
            if (min(node, other), max(node, other)) in undirected:
                loose.append((names[other], names[node]))
        record = families.record_of(scorer, node, terms)
        scores[names[node]] = float(record["score"])
        laws[names[node]] = LAWS[record["law"]] if variables[node].modelled else "none"
    return Structure(
        parents=parents,
        scores=scores,
        laws=laws,
        order=list(TopologicalSorter(parents).static_order()),
        undirected=loose,
        search=outcome.search,
        optimal=outcome.proof == Proof.OPTIMAL,
        proof=_proof(outcome, problem, options, timed_out),
        timed_out=timed_out,
    )


def _pattern(scorer: Scorer, chosen: Parents) -> Pattern:
    """The equivalence class, narrowed by prior knowledge and by what the noise laws tell."""
    rules, owner = scorer.problem.rules, scorer.problem.terms["owner"].tolist()
    parents = {node: {owner[term] for term in terms} for node, terms in chosen.items()}
    pattern = Pattern(parents)
    arcs = [(a, b) if a in parents[b] else (b, a) for a, b in pattern.undirected()]
    pattern.direct((a, b) for a, b in arcs if rules[b, a] == REQUIRED or rules[a, b] == FORBIDDEN)
    for a, b in arcs:
        if b not in pattern.loose[a]:
            continue
        shared = [term for term in chosen[b] if owner[term] in parents[a]]
        link = [term for term in chosen[b] if owner[term] == a]
        back = [int(scorer.problem.nodes["first_term"][b])]
        forward = score_of(scorer, a, shared) + score_of(scorer, b, shared + link)
        if score_of(scorer, b, shared) + score_of(scorer, a, shared + back) > forward + _TELLING:
            pattern.direct([(a, b)])
    return pattern


def _settle_ties(scorer: Scorer, chosen: Parents, pattern: Pattern) -> Parents:
    """Point undirected edges along the column order, wherever that costs nothing.

    The graph then does not depend on which of its equals the search happened to end on.
    """
    nodes, owner = scorer.problem.nodes, scorer.problem.terms["owner"].tolist()
    loose = pattern.undirected()
    for arc in loose:
        pattern.direct([arc])
    settled = dict(chosen)
    for node in {node for arc in loose for node in arc}:
        kept = [term for term in chosen[node] if owner[term] in pattern.into[node]]
        new = pattern.into[node] - {owner[term] for term in kept}
        settled[node] = sorted(kept + nodes["first_term"][list(new)].tolist())
    changed = [node for node in chosen if settled[node] != chosen[node]]
    loss = sum(score_of(scorer, n, settled[n]) - score_of(scorer, n, chosen[n]) for n in changed)
    return settled if loss < TIE else chosen


def _proof(outcome: Outcome, problem: Problem, options: SearchOptions, timed_out: bool) -> str:
    if outcome.proof == Proof.OPTIMAL:
        limit = min(problem.max_parents, problem.data.shape[1] // 2)
        among = f" of at most {limit} parents a node" if limit < len(problem.nodes) - 1 else ""
        return f"No graph{among} that keeps the prior knowledge has a better score."
    if outcome.proof == Proof.FOBA:
        return "No graph made of the parent sets that FoBa found has a better score."
    if timed_out:
        return "Nothing is proven: the time limit ended the search."
    if outcome.search == "triplet":
        return "Nothing is proven of the whole graph: Triplet A* searches one cluster at a time."
    reason = "" if options.search == "local" else ", and a proof is beyond the budget"
    return f"Nothing is proven: this is the best graph that a local search found{reason}."
