"""The command line of a benchmark whose only option is `--quick`."""

import argparse


def is_quick(description, effect="only check that it runs", arguments=None):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--quick", action="store_true", help=effect)
    return parser.parse_args(arguments).quick
