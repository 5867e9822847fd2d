"""Each method as a function from data to an equivalence class, all at λ = 1 where they have one."""

import signal
import time
import warnings

import numpy as np
from threadpoolctl import threadpool_limits

import pricerung
from benchmarks.causal.networks import frame, matrix, sample


def ours(**options):
    def run(data):
        graph = pricerung.discover(frame(data), **options)
        return matrix(graph.nodes, graph.edges, graph.undirected)

    return run


def flop(restarts):
    import flopsearch

    return lambda data: flopsearch.flop(_standard(data), 2.0, restarts=restarts) > 0


def boss(data):
    from causallearn.search.PermutationBased.BOSS import boss

    found = boss(_standard(data), parameters={"lambda_value": 1}, verbose=False)
    return _from_endpoints(found.graph)


def ges(data):
    from causallearn.search.ScoreBased.GES import ges

    return _from_endpoints(ges(_standard(data), lambda_value=1)["G"].graph)


def pc(data):
    from causallearn.search.ConstraintBased.PC import pc

    return _from_endpoints(pc(data, 0.05, show_progress=False).G.graph)


def andrey_ges(data):
    """The same search as `ges`, and quick enough for 60 variables at any density."""
    import andrey

    # Its λ, like FLOP's, is on the scale of −2 log L.
    found = andrey.ges(_standard(data), score_func="local_score_BIC", lambda_value=2)
    return found.structure.to_numpy() == 1


def andrey_astar(data):
    import andrey

    andrey.exact_search(data, search_method="astar", score_func="local_score_BIC")


def _standard(data):
    return (data - data.mean(axis=0)) / data.std(axis=0)


def _from_endpoints(marks):
    """causal-learn writes −1 at [i, j] for a tail at i; an edge with two heads is undirected."""
    return (marks == -1) | ((marks == 1) & (marks.T == 1))


def timed(method, data):
    """The result and the CPU seconds, on one thread."""
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        return method(data), time.process_time() - start


def warm_up(*methods):
    data, _ = sample(0, 17, 4, 200)
    timed(ours(score="bic"), data)
    for method in methods:
        timed(method, data[:, :6])


def capped(method, data, seconds):
    """As `timed`, but (None, a note) for a method that is stopped at the cap."""

    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        return timed(method, data)
    except TimeoutError:
        return None, f"over {seconds}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def row(*cells):
    shown = [f"{cell:.3f}" if isinstance(cell, float | np.floating) else cell for cell in cells]
    print("|", " | ".join(map(str, shown)), "|", flush=True)
