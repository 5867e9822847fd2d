"""`pricerung discover`: the causal graph of any table."""

from pathlib import Path

import pricerung
from pricerung.causal.options import DiscoverOptions
from pricerung.cli.arguments import Fields, check_output, output_format
from pricerung.cli.terminal import out, progress_bar, say, warn

FORMATS = ("json", "dot", "graphml")


def run(file: Path, options: Fields, to: Path | None) -> None:
    DiscoverOptions.parse(options)
    if to:
        output_format(to, FORMATS)
        check_output(to, [file])
    with progress_bar() as progress:
        graph = pricerung.discover(file, progress=progress, **options)

    undirected = set(graph.undirected)
    for parent, child in graph.edges:
        say(f"{parent} {'--' if (parent, child) in undirected else '->'} {child}")
    out.line()
    say(f"Edges: {len(graph.edges):,}. Of unknown direction (--): {len(undirected):,}.")
    say(f"Score {graph.score:,.2f}. {graph.proof}")
    warn(graph.warnings)
    if to:
        writers = {"json": graph.to_json, "dot": graph.to_dot, "graphml": graph.to_graphml}
        to.write_text(writers[output_format(to, FORMATS)](), encoding="utf-8")
        say(f"Wrote {to}")
