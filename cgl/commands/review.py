"""`cgl review`: serve the review page over a whole run."""

import errno

from cgl.config.generation import DEFAULT_REVIEW_PORT, ReviewCommand, ReviewSpec
from cgl.config.options import LineCallback
from cgl.config.signature import implement_command
from cgl.errors import CglError
from cgl.report.server import ReviewServer
from cgl.report.session import ReviewSession
from cgl.runs.overrides import edit_overrides, locate_overrides, read_overrides
from cgl.runs.run_directory import Run
from cgl.storage import PathLike


@implement_command(ReviewCommand)
def review(run: PathLike, spec: ReviewSpec, notify: LineCallback) -> None:
    """Serve the page on 127.0.0.1 until the process is interrupted."""
    opened = Run.open(run)
    overrides_file = locate_overrides(opened.find_origin(), spec.overrides)
    # An invalid file is reported here, and not by the first request.
    read_overrides(overrides_file)
    session = ReviewSession(opened.directory, overrides_file)
    with _open_server(session, spec.port) as server:
        if spec.overrides and not overrides_file.is_file():
            # The other commands require the file that their option names.
            with edit_overrides(overrides_file):
                pass
        notify(f"Open {server.url} to review {opened.directory}")
        notify(f"Decisions are saved to {overrides_file}. Press Ctrl-C to stop.")
        session.get_version()
        server.serve_forever()


def _open_server(session: ReviewSession, port: int | None) -> ReviewServer:
    try:
        return ReviewServer(session, DEFAULT_REVIEW_PORT if port is None else port)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return ReviewServer(session, 0)
        raise CglError(f"cannot listen on port {port}: {error.strerror}") from error
