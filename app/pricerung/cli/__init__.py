"""The command line. Each command imports its heavy parts when it runs, so `--help` is quick."""

from pricerung.cli.commands import app

__all__ = ["app"]
