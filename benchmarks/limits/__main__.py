"""Try each stated limit from both sides, and a full disk, on a server whose memory is capped. Needs Linux."""

from pathlib import Path

from benchmarks.fuzz.target import MIB, Target
from benchmarks.limits import disk, specs, traffic
from benchmarks.options import quick_parser
from benchmarks.timing import print_table


def attempt(target, case):
    """The most memory that the case added to the server, in MiB, and the result."""
    Path(f"/proc/{target.pid}/clear_refs").write_text("5")  # starts the peak again
    before = target.memory("VmRSS")
    try:
        case(target)
        faults = target.errors()
    except Exception as error:
        faults = [f"{type(error).__name__}: {error}", *target.errors()]
    return str(max(target.memory("VmHWM") - before, 0) // MIB), "; ".join(faults) or "holds"


def main():
    parser = quick_parser(__doc__)
    parser.add_argument("--disk", help="a folder on a small file system of its own, such as a tmpfs, to be filled")
    options = parser.parse_args()
    cases = specs.QUICK | traffic.QUICK | ({} if options.quick else specs.SLOW | traffic.SLOW)
    with Target() as target:
        cases["A file-size limit"] = lambda target: disk.full_disk(target, disk.file_size_limit(target))
        rows = [(label, *attempt(target, case)) for label, case in cases.items()]
    with Target(max_total_bytes=traffic.ALL_MEMORY) as target:
        rows.append(
            (f"All models' memory, set to {traffic.ALL_MEMORY // MIB} MiB", *attempt(target, traffic.all_memory))
        )
    if options.disk:
        with Target(options.disk) as target:
            rows.append(("A full disk", *attempt(target, lambda t: disk.full_disk(t, disk.ballast(options.disk)))))
    print_table("Limits", ("Limit", "Peak memory added, MiB", "Result"), rows)
    raise SystemExit(any(row[-1] != "holds" for row in rows))


if __name__ == "__main__":
    main()
