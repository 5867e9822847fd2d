"""Solves an MPS file with CP-SAT for peers.py, and prints its seconds, best cost and bound."""

import json
import sys

from ortools.linear_solver.python import model_builder


def main(path, allowance, cap):
    model = model_builder.Model()
    model.import_from_mps_file(path)
    for index in range(model.num_variables):
        model.var_from_index(index).is_integral = True  # pair variables are 0 or 1 in any solution
    solver = model_builder.Solver("sat")
    solver.set_time_limit_in_seconds(float(cap))
    # With one worker, CP-SAT needs its full linear relaxation to prove anything here.
    settings = f"num_workers:1 linearization_level:2 absolute_gap_limit:{allowance}"
    solver.set_solver_specific_parameters(settings)
    status = solver.solve(model)
    found = status in (model_builder.SolveStatus.OPTIMAL, model_builder.SolveStatus.FEASIBLE)
    figures = (solver.objective_value, solver.best_objective_bound) if found else (0.0, -1e30)
    print(json.dumps([solver.wall_time, *figures]))


if __name__ == "__main__":
    main(*sys.argv[1:])
