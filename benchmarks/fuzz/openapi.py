"""Run schemathesis on a server's own OpenAPI document: first on a model that has learnt, then with any name."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.fuzz.plants import PLAIN, exercise
from benchmarks.fuzz.target import HANG_SECONDS, Target
from benchmarks.options import is_quick

# A schema cannot say that a row is as wide as the model's spec, so data that fits it may rightly be refused.
OPTIONS = ["--exclude-checks", "positive_data_acceptance", "--seed", "0", "--generation-database", "none", "--no-color"]


def check(target, examples, phases, name=None):
    """Whether it passed, and its report. With a `name`, every request goes to that model, which is not deleted."""
    command = [sys.executable, "-m", "schemathesis.cli", "--config-file", "settings.toml", "run", *OPTIONS]
    command += [f"{target.service.url}/openapi.json", "--max-examples", str(examples), "--phases", phases]
    command += ["--request-timeout", str(HANG_SECONDS)]
    if name:
        target.ask("PUT", name, PLAIN, 200)
        exercise(target, name)
        command += ["--exclude-operation-id", "delete_model"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "settings.toml").write_text(f'parameters = {{ name = "{name}" }}' if name else "")
        done = subprocess.run(command, cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    errors = target.errors()
    return done.returncode == 0 and not errors, "\n".join([done.stdout, *errors])


def main():
    examples = 5 if is_quick(__doc__) else 100
    with Target() as target:
        runs = [
            check(target, examples, "coverage,fuzzing", "wing"),
            check(target, examples, "coverage,fuzzing,stateful"),
        ]
    print(*(report for _, report in runs), sep="\n")
    raise SystemExit(not all(passed for passed, _ in runs))


if __name__ == "__main__":
    main()
