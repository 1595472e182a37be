"""The `--quick` option that the benchmarks share."""

import argparse

ONLY_RUNS = "only check that it runs"


def quick_parser(description, effect=ONLY_RUNS):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help=effect)
    return parser


def is_quick(description, effect=ONLY_RUNS, arguments=None):
    """For a benchmark with no other option."""
    return quick_parser(description, effect).parse_args(arguments).quick
