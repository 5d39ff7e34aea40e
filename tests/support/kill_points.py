"""Kills a `publish` at each kill point in turn, reruns it, and prints the results.

The points are just before each rename into OUT, and before every fourth one into RUN.
Each attempt is forked from this process, which has imported cgl and has run no job, so that it
starts in milliseconds.
"""

import csv
import itertools
import json
import multiprocessing
import os
import shutil
import signal
import sys
from pathlib import Path

from cgl import publish
from tests.support.shop import COLUMN, hash_files


def publish_until(directory, kill_index):
    kill_points, run_renames = itertools.count(), itertools.count(1)

    def kill_at_rename(event, arguments):
        if event != "os.rename":
            return
        is_kill_point = Path(arguments[1]).parent.name == "out" or next(run_renames) % 4 == 0
        if is_kill_point and next(kill_points) == kill_index:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(kill_at_rename)
    publish(
        *(directory / name for name in ("feed.csv", "run", "out")),
        brief=directory / "brief.toml",
        size=["300x250"],
        candidates=1,
        link_prefix="https://cdn.example",
        grace_days=0,
    )


def fork_publish(directory, kill_index=None):
    context = multiprocessing.get_context("fork")
    process = context.Process(target=publish_until, args=(directory, kill_index))
    process.start()
    process.join()
    return process.exitcode


def restore_outputs(directory):
    for name in ("run", "out"):
        shutil.rmtree(directory / name)
        shutil.copytree(directory / "backup" / name, directory / name)


def run_trials(directory):
    out = directory / "out"
    for name in ("run", "out"):
        shutil.copytree(directory / name, directory / "backup" / name)
    for kill_index in itertools.count():
        if exit_code := fork_publish(directory, kill_index):
            rows = csv.DictReader((out / "ads.csv").read_text().splitlines())
            names = [row[COLUMN].rpartition("/")[2] for row in rows]
            missing_files = [name for name in names if not (out / name).exists()]
            assert fork_publish(directory) == 0
            yield {"exit_code": exit_code, "missing_files": missing_files, "files": hash_files(out)}
        restore_outputs(directory)
        if not exit_code:
            return


if __name__ == "__main__":
    print(json.dumps(list(run_trials(Path(sys.argv[1])))))
