"""`cgl submit`: validate a command line here, and rewrite it to run on a cluster."""

from collections.abc import Sequence

import click

from cgl.config.cluster import SubmitCommand, SubmitSpec
from cgl.config.command_line import (
    build_parser,
    ensure_sequence,
    format_command_line,
    get_explicit_values,
)
from cgl.config.commands import COMMANDS
from cgl.config.options import LineCallback, get_option_info
from cgl.config.signature import implement_command
from cgl.content.brief import STORED_BRIEF_NAME, Brief
from cgl.distributed.jobs import Job, Submission, run_job
from cgl.errors import UsageError
from cgl.storage import Location
from cgl.storage.fetching import is_http_url
from cgl.storage.redaction import redact

_UPLOADED_CONFIG_NAME = "job.toml"


@implement_command(SubmitCommand)
def submit(command: Sequence[object], spec: SubmitSpec, show: LineCallback) -> Submission:
    """Run `command`, such as ["train", DATA, MODEL], as a job on the cluster at `address`."""
    return run_job(spec.address, build_job(command), spec.wait, show)


def build_job(command: Sequence[object]) -> Job:
    """Make every path of `command` absolute, and attach its config file and brief."""
    words = [str(word) for word in command]
    name, *arguments = (words[1:] if words[:1] == ["cgl"] else words) or [""]
    submittable_names = [other for other in COMMANDS if other != "submit"]
    if name not in submittable_names:
        raise UsageError(f"cannot submit {name!r}; the commands are {', '.join(submittable_names)}")
    declaration, parser = COMMANDS[name].load_declaration(), build_parser(name)
    try:
        values = get_explicit_values(parser.make_context(f"cgl {name}", arguments))
    except click.UsageError as error:
        raise UsageError(f"cgl {name}: {error.format_message()}") from None
    options = declaration.load_spec({key: values[key] for key in values.keys() - {"verbose"}})

    job = Job()
    effective_values = values | options.model_dump()
    for key, field in declaration.get_fields_by_key().items():
        info, value = get_option_info(field), effective_values.get(key, field.default)
        if not info.path or not value or value in info.keywords:
            continue
        if key == "source" and is_http_url(str(value)):
            if redact(value) != value:
                raise UsageError(
                    "the cluster stores a job's command line, so the feed's URL cannot have a "
                    "password or a query; copy the feed to S3"
                )
            continue
        # The job has another working directory. A flag also overrides a path in the config file.
        if info.path == "brief":
            job.files |= {f"{key}/{file}": data for file, data in Brief.load(value).files().items()}
            values[key] = f"{key}/{STORED_BRIEF_NAME}"
        else:
            values[key] = locations = [Location.parse(path) for path in ensure_sequence(value)]
            (job.outputs if info.path == "output" else job.inputs).extend(locations)
    if "config" in values:
        job.files[_UPLOADED_CONFIG_NAME] = Location.parse(values["config"]).read_bytes()
        values["config"] = _UPLOADED_CONFIG_NAME
    job.arguments = [name, *format_command_line(parser, values)]
    return job
