"""The command line of a benchmark that flies on a real service, or on a model in its own process."""

from contextlib import nullcontext

from benchmarks.options import quick_parser
from loftline_service.launch import local_service


def parser_for(description):
    parser = quick_parser(description)
    parser.add_argument("--in-process", action="store_true", help="learn in this process, with no service")
    return parser


def service_for(options):
    """A context that gives the service's URL, or None."""
    return nullcontext() if options.in_process else local_service()
