"""Runs the GAN's training on Ray Train, which restarts failed workers and relays their reports.

The workers keep their checkpoint in the model directory, not in Ray Train's storage, so a restart
and a new command resume in the same way.
"""

import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import ray.train
import ray.train.torch
from ray.exceptions import RayError
from ray.util.queue import Queue

from cgl.config.base import STARTER
from cgl.config.training import TrainSpec
from cgl.distributed import cluster
from cgl.distributed.driver_state import override_environment, preserve_signal_handler
from cgl.distributed.error_log import ErrorLog
from cgl.distributed.rendezvous import FileStoreConfig
from cgl.distributed.shared_storage import require_shared_storage
from cgl.distributed.training_events import (
    FailureEvent,
    TrainingCallback,
    TrainingEvent,
    WorkerError,
)
from cgl.distributed.training_worker import CONTROLLER_POLL_SECONDS, train_replica
from cgl.errors import CglError, NonFiniteError
from cgl.storage import Location
from cgl.training.dataloader import TrainingDataLoader
from cgl.training.poster_index import PosterIndex
from cgl.training.state import EpochRecord
from cgl.training.training_run import TrainingRun


def run_distributed_training(
    run: TrainingRun,
    index: PosterIndex,
    report: Callable[[EpochRecord], None],
    notify: Callable[[str], None],
) -> str | None:
    """Train from the latest checkpoint to the last step.

    Args:
        run: The model directory and the training options.
        index: The posters.
        report: Receives the record of each finished epoch.
        notify: Receives status messages.

    Returns:
        The error message if a loss became non-finite, otherwise None.
    """
    spec, reporter = run.spec, ProgressReporter(run, index, report, notify)
    with cluster.connect_to_ray(spec.address, None):
        scaling, thread_count = _plan_workers(spec, notify)
        initial_models = [Location.parse(spec.init)] if spec.init and spec.init != STARTER else []
        require_shared_storage([run.data_directory, *initial_models], [run.directory])
        try:
            with _receive_events(reporter.handle_event) as publish:
                worker = partial(train_replica, run, index, thread_count)
                _run_trainer(worker, scaling, publish)
        except NonFiniteError as error:
            return str(error)
        finally:
            # No step follows the last checkpoint, so no worker reports it.
            with suppress(OSError):
                reporter.report_epochs(run.read_history().epochs)
    return None


class ProgressReporter:
    """Passes each epoch to `report` once, messages to `notify`, and tracebacks to errors.log."""

    def __init__(
        self,
        run: TrainingRun,
        index: PosterIndex,
        report: Callable[[EpochRecord], None],
        notify: Callable[[str], None],
    ) -> None:
        self._run, self._report, self._notify = run, report, notify
        self._loader = TrainingDataLoader(index, run.spec)
        self._error_log = ErrorLog(run.directory)
        self._epoch_count = len(run.read_history().epochs)

    def handle_event(self, event: TrainingEvent) -> None:
        if isinstance(event, FailureEvent):
            self._error_log.add_tracebacks(event.tracebacks)
            # A failure discards the reports that Ray Train has not yet relayed.
            history = self._run.read_history()
            self.report_epochs(history.epochs)
            action = f"resuming from step {history.step:,}" if event.will_restart else "stopping"
            self._notify(
                f"A worker failed; {action}: {event.summary} (see {self._error_log.location})"
            )
            return
        self.report_epochs(event.epochs)
        if event.step % self._loader.steps_per_epoch:
            self._notify(f"Saved step {event.step:,} of {self._loader.step_count:,}")

    def report_epochs(self, epochs: list[EpochRecord]) -> None:
        for record in epochs:
            if record["epoch"] > self._epoch_count:
                self._epoch_count = record["epoch"]
                self._report(record)


def _plan_workers(
    spec: TrainSpec, notify: Callable[[str], None]
) -> tuple[ray.train.ScalingConfig, int]:
    """Wait for the nodes, and return the workers' resources and the thread count of each."""
    gpu_count = cluster.wait_for_device(spec.device, spec.cluster_timeout, spec.workers)
    if not gpu_count and not cluster.is_local():
        try:
            cluster.wait_for_resources({"CPU": spec.workers}, spec.cluster_timeout)
        except cluster.ClusterTimeoutError:
            notify(f"{spec.workers} workers share the cluster's {cluster.count_cpus()} CPUs")
    cpu_count = cluster.count_cpus()
    scaling = ray.train.ScalingConfig(
        num_workers=spec.workers,
        use_gpu=bool(gpu_count),
        # With more workers than CPUs, whole CPUs could never be scheduled. Ray rejects 0.
        resources_per_worker={"CPU": 1 if spec.workers <= cpu_count else 0.01},
    )
    default_thread_count = min(cpu_count // spec.workers, cluster.get_min_node_cpu_count())
    return scaling, spec.threads or max(1, default_thread_count)


def _run_trainer(
    worker: Callable[[], None],
    scaling: ray.train.ScalingConfig,
    publish: Callable[[TrainingEvent], None],
) -> None:
    """Call `worker` in each process until all succeed. Only multi-machine jobs use a TCPStore."""
    is_local = cluster.is_local()
    needs_tcp_store = scaling.num_workers != 1 and not is_local
    environment = {"RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": str(CONTROLLER_POLL_SECONDS)}
    if is_local:
        # The watcher is one more process for each attempt, and no local node is preempted.
        environment["RAY_TRAIN_ENABLE_PREEMPTION_WATCHER"] = "0"
    with (
        # After an interrupt, Ray Train may still be writing to this directory.
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as storage_path,
        preserve_signal_handler(signal.SIGINT),
        override_environment(**environment),
    ):
        backend = "nccl" if scaling.use_gpu else "gloo"
        file_store = FileStoreConfig(backend=backend, store_directory=storage_path)
        trainer = ray.train.torch.TorchTrainer(
            worker,
            torch_config=None if needs_tcp_store else file_store,
            scaling_config=scaling,
            run_config=ray.train.RunConfig(
                storage_path=storage_path,
                failure_config=ray.train.FailureConfig(max_failures=-1),
                # Ray's annotation is that of Train's version 1.
                callbacks=[TrainingCallback(publish)],  # type: ignore[list-item]
            ),
        )
        try:
            trainer.fit()
        except SystemExit:
            # Ray Train's SIGINT handler stops the workers, then exits with status 0 or 1.
            raise KeyboardInterrupt from None
        except ray.train.TrainingFailedError as error:
            if isinstance(cause := getattr(error, "controller_failure", None), CglError):
                raise cause from None
            # The workers did not start, as when their process group cannot be created.
            startup_error = WorkerError.from_exception(error)
            publish(FailureEvent.from_errors([startup_error], will_restart=False))
            raise CglError(f"training failed: {startup_error.summary}") from error


@contextmanager
def _receive_events(
    handle_event: Callable[[TrainingEvent], None],
) -> Iterator[Callable[[TrainingEvent], None]]:
    """Yield a function that any Ray process can call. `fit` blocks, so a thread receives."""
    options = {"num_cpus": 0, "scheduling_strategy": cluster.build_driver_affinity()}
    queue = Queue(actor_options=options)

    def receive_until_closed() -> None:
        # If Ray has stopped, `fit` reports that.
        with suppress(RayError):
            for event in iter(queue.get, None):
                # A failed read of training.json must not end the later reports.
                with suppress(OSError, CglError):
                    handle_event(event)

    thread = threading.Thread(target=receive_until_closed, daemon=True)
    thread.start()
    try:
        yield queue.put
    finally:
        with suppress(RayError):
            queue.put(None)
        thread.join()
