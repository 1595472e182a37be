"""Change the number of shards: `begin COUNT`, apply, `finish URL`, apply. See docs/deployment.md.

It writes the files in shards/, so that nginx and the servers have one list, and the old list is kept while any model
still lies by it. It needs Loftline installed, and `finish` needs LOFTLINE_TOKEN.
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

from loftline.errors import InputError, LoftlineError
from loftline_client import Client, Rejected
from loftline_service.shards import Ring

FOLDER = Path(__file__).with_name("shards")
PORT = 8750
BANNER = "# Written by reshard.py.\n"

# nginx looks a name up once, and a pod's address changes. A Service for each pod has one that stays.
SERVICE = """---
apiVersion: v1
kind: Service
metadata: {{ name: {pod} }}
spec:
  selector: {{ statefulset.kubernetes.io/pod-name: {pod} }}
  ports: [{{ name: http, port: {port} }}]
"""
REPLICAS = "apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {{ name: loftline }}\nspec: {{ replicas: {count} }}\n"


def write_lists(folder: Path, shards: Sequence[str], previous: Sequence[str] = ()) -> None:
    """The shorter list must be the start of the longer, as a StatefulSet's pods are."""
    running = max(shards, previous, key=len)
    members = "".join(f"    server {server} max_fails=0;\n" for server in shards)
    nginx = f"upstream fleet {{\n    hash $name consistent;\n{members}    keepalive 64;\n}}\n"
    nginx += "".join(f"upstream shard-{k} {{ server {server} max_fails=0; }}\n" for k, server in enumerate(running))
    paths = json.dumps([f"/shards/{k}" for k in range(len(running))])
    files = {
        "shards.conf": f"{nginx}map $uri $shard_paths {{ default '{paths}'; }}\n",
        "shards.env": f"LOFTLINE_SHARDS={','.join(shards)}\nLOFTLINE_PREVIOUS_SHARDS={','.join(previous)}\n",
        "services.yaml": "".join(SERVICE.format(pod=server.rpartition(":")[0], port=PORT) for server in running),
        "replicas.yaml": REPLICAS.format(count=len(running)),
    }
    for name, text in files.items():
        (folder / name).write_text(BANNER + text)


def read_lists(folder: Path) -> tuple[tuple[str, ...], ...]:
    """The shards, and the previous ones."""
    lines = (folder / "shards.env").read_text().splitlines()[1:]
    return tuple(tuple(line.partition("=")[2].replace(",", " ").split()) for line in lines)


def pods(count: int) -> tuple[str, ...]:
    return tuple(f"loftline-{k}:{PORT}" for k in range(count))


def begin(folder: Path, shards: Sequence[str]) -> None:
    present, previous = read_lists(folder)
    if previous:
        raise InputError(f"the change from {len(previous)} to {len(present)} shards is under way; finish it first")
    write_lists(folder, shards, present)


def finish(folder: Path, url: str) -> list[str]:
    """Move every model to its shard, and then drop the old list. Safe to run again. Returns the names moved."""
    shards, previous = read_lists(folder)
    ring, moved = Ring(shards), []
    with Client(url) as front:
        for number, server in enumerate(max(shards, previous, key=len)):
            with Client(f"{url.rstrip('/')}/shards/{number}") as old:
                listing = old.listing()
                if damaged := [name for name in listing.damaged if ring.owner(name) != server]:
                    raise InputError(f"{server} could not load {', '.join(damaged)}; delete them there first")
                for name in (status.name for status in listing.models if ring.owner(status.name) != server):
                    _move(name, old, front)
                    moved.append(name)
    write_lists(folder, shards)
    return moved


def _move(name: str, old: Client, front: Client) -> None:
    try:
        front.status(name)
    except Rejected as error:
        if error.status != 404:
            raise
    else:
        raise InputError(
            f"the front already finds {name!r}, so it was left on its old shard. Wait until nginx has the new list; "
            "or, if two shards hold it, delete the copy that you do not want"
        )
    with tempfile.TemporaryDirectory() as scratch:
        old.download(name, path := Path(scratch, "model"))
        copy = front.upload(name, path)
    if old.status(name).samples != copy.samples:
        raise InputError(f"{name!r} took samples on its old shard as it was copied, and is now on both; delete one")
    old.delete(name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    steps = parser.add_subparsers(dest="step", required=True)
    steps.add_parser("new", help="for a fleet that holds no models yet").add_argument("count", type=int)
    steps.add_parser("begin", help="write the new list beside the old").add_argument("count", type=int)
    steps.add_parser("finish", help="move the models, and drop the old list").add_argument("url")
    options = parser.parse_args()
    try:
        if options.step == "finish":
            print(f"Moved {len(finish(FOLDER, options.url))} models.")
        elif options.count < 1:
            parser.error("a fleet needs at least one shard")
        else:
            (begin if options.step == "begin" else write_lists)(FOLDER, pods(options.count))
    except LoftlineError as error:
        raise SystemExit(f"error: {error}") from error
    print(f"Now run: kubectl apply -k {FOLDER.parent}")


if __name__ == "__main__":
    main()
