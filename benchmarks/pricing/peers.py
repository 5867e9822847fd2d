"""The optimizer against general solvers, which get the same problem as a pairwise MILP.

    python -m benchmarks.pricing.peers sparse [--cap 30] [--cpsat PYTHON]
    python -m benchmarks.pricing.peers dense [--cap 20]

Each peer has one thread and its own defaults, and stops at a gap of 0.01% of the gain or at the
cap. Building its model is not timed. OR-Tools cannot share a process with highspy, so `--cpsat`
names a Python that has it.
"""

import argparse
import json
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

from benchmarks.pricing.instances import FIRST_SEED, instance, new_search
from pricerung import DemandModel, optimize
from pricerung.pricing.solver.milp import formulate, load


def highs(program, allowance, cap):
    solver = load(program, threads=1, time_limit=float(cap), mip_abs_gap=allowance)
    began = perf_counter()
    solver.run()
    info = solver.getInfo()
    return perf_counter() - began, info.objective_function_value, info.mip_dual_bound


def scip(program, allowance, cap):
    from pyscipopt import Model

    solver = Model()
    solver.hideOutput()
    with tempfile.TemporaryDirectory() as folder:
        load(program).writeModel(f"{folder}/problem.mps")
        solver.readProblem(f"{folder}/problem.mps")
    solver.setParams({"limits/time": cap, "limits/absgap": allowance})
    began = perf_counter()
    solver.optimize()
    return perf_counter() - began, solver.getPrimalbound(), solver.getDualbound()


def cpsat(python, program, allowance, cap):
    with tempfile.TemporaryDirectory() as folder:
        load(program).writeModel(f"{folder}/problem.mps")
        script = Path(__file__).with_name("cpsat.py")
        command = [python, "-I", script, f"{folder}/problem.mps", str(allowance), str(cap)]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def compare(document, options, peers, cap, time_limit):
    model = DemandModel.parse(document)
    began = perf_counter()
    certificate = optimize(model, time_limit=time_limit, **options).certificate
    cells = [f"{perf_counter() - began:.2f} s, {certificate.gap:.3%}"]
    search = new_search(document, options)
    program = formulate(search.root, search.root.nearest(search.prices))
    gain = (certificate.objective - certificate.current) * program.scale
    for peer in peers.values():
        seconds, cost, bound = peer(program, 1e-4 * gain, cap)
        # Current prices cost 0 and keep the rules. Every gap is a share of the gain that we found.
        gap = (min(cost, 0) - bound) / gain
        cells.append(f"{seconds:.1f} s, " + (f"{gap:.3%}" if np.abs(gap) < 1e3 else "no bound"))
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["sparse", "dense"])
    parser.add_argument("--cap", type=float, default=30, help="seconds for each peer")
    parser.add_argument("--cpsat", metavar="PYTHON")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--products", type=int, nargs="+", default=[40, 200, 1000])
    arguments = parser.parse_args()
    dense = arguments.kind == "dense"
    peers = {"HiGHS": highs} if dense else {"HiGHS": highs, "SCIP": scip}
    if arguments.cpsat:
        peers["CP-SAT"] = partial(cpsat, arguments.cpsat)
    document, options = instance(40, 0)
    optimize(DemandModel.parse(document), **options)
    print("| Products | Seed | pricerung: time, gap |", " | ".join(peers), "|")
    print("|---" * (3 + len(peers)) + "|")
    for products in [40] if dense else arguments.products:
        for seed in range(FIRST_SEED, FIRST_SEED + arguments.seeds):
            case = instance(products, seed, dense=dense)
            cells = compare(*case, peers, arguments.cap, 2 if dense else 10)
            print(f"| {products} | {seed} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
