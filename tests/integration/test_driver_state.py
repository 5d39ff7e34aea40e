import os
import subprocess
import sys

from cgl.distributed.driver_state import override_environment


def test_override_environment_restores_changed_and_added_variables():
    expected = dict(os.environ)
    with override_environment(PATH="changed"):
        assert os.environ["PATH"] == "changed"
        os.environ["ADDED_BY_RAY"] = "1"
    assert dict(os.environ) == expected


def test_suppress_ray_logging_mutes_ray_loggers_until_exit():
    # A new process, so that ray.data is first imported inside the context.
    program = """
import logging, ray
from cgl.distributed.driver_state import extend_logging_suppression, suppress_ray_logging
def log_all(phase):
    for name in ("ray.core", "ray.data", "host"):
        logging.getLogger(name).error(f"<{name} {phase}>")
with suppress_ray_logging():
    logging.getLogger("ray").handlers.clear()  # As ray.init does.
    import ray.data
    extend_logging_suppression()
    log_all("inside")
log_all("after")
"""
    stderr = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    messages = [line.rpartition("<")[2] for line in stderr.splitlines()]
    assert messages == ["host inside>", "ray.core after>", "ray.data after>", "host after>"]
    assert "\tERROR " in stderr.splitlines()[1], "Ray's own handler and format are restored"
