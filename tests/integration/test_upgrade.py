"""`generate` and `measure` on a run that another version of cgl wrote."""

import json
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import cgl
from cgl.cli.output import print_generate_summary
from cgl.model_io.model_store import resolve_model_location
from cgl.storage.parquet import PartWriter

pytestmark = pytest.mark.usefixtures("without_ray")

OBSOLETE_SCORE = -99.0
OLD_MODEL = {"model_digest": "0" * 64}
OLD_ALGORITHM = {"layout_algorithm_version": 0}


@pytest.fixture(scope="module")
def photos(catalog, tmp_path_factory):
    directory = tmp_path_factory.mktemp("photos")
    for name in ("a", "b", "c"):
        shutil.copy(catalog / "mug.jpg", directory / f"{name}.jpg")
    return directory


def generate(source, run, **options):
    return cgl.generate(source, run, candidates=1, **options)


@pytest.fixture(scope="module")
def template_run(photos, without_ray, tmp_path_factory):
    """A run with one part for each product, whose scores mark its rows as obsolete."""
    run = tmp_path_factory.mktemp("template")
    generate(photos, run)
    table = pq.read_table(run / "candidates")
    scores = pa.array([OBSOLETE_SCORE] * 3)
    table = table.set_column(table.column_names.index("score"), "score", scores)
    for index in range(3):
        pq.write_table(table.slice(index, 1), run / f"candidates/part-{index:06}.parquet")
    return run


@pytest.fixture
def make_run(template_run, tmp_path):
    def copy_run(manifest_changes):
        run = shutil.copytree(template_run, tmp_path / "run")
        manifest = json.loads((run / "run.json").read_text())
        (run / "run.json").write_text(json.dumps(manifest | manifest_changes))
        return run

    return copy_run


def count_rows(run):
    """Return the number of obsolete rows, and the number of new rows."""
    scores = pq.read_table(run / "candidates")["score"].to_pylist()
    return scores.count(OBSOLETE_SCORE), len(scores) - scores.count(OBSOLETE_SCORE)


def test_generate_regenerates_once_after_the_bundled_model_changes(photos, make_run, capsys):
    run = make_run(OLD_MODEL)
    summary = generate(photos, run)
    print_generate_summary(summary, str(run))
    assert "Regenerated: 3, because the bundled model has changed" in capsys.readouterr().out
    assert (summary.reused, count_rows(run)) == (0, (0, 3))
    summary = generate(photos, run)
    assert (summary.reused, summary.regenerated, summary.regeneration_reason) == (3, 0, None)


def test_generate_drops_removed_products_after_the_algorithm_changes(photos, make_run):
    run = make_run(OLD_ALGORITHM)
    summary = generate(photos / "a.jpg", run)
    assert "layout algorithm was version 0" in summary.regeneration_reason
    assert (summary.regenerated, summary.departed, summary.pruned) == (1, 2, 2)
    assert count_rows(run) == (0, 1)


def test_generate_preserves_an_obsolete_run_when_the_source_is_wrong(catalog, make_run):
    run = make_run(OLD_ALGORITHM)
    with pytest.raises(cgl.CglError, match="3 have left the source"):
        generate(catalog, run)
    assert count_rows(run) == (3, 0)


@pytest.mark.parametrize("write_count", [1, 2], ids=["while_deleting", "after_deleting"])
def test_generate_recovers_from_an_interrupted_regeneration(photos, make_run, write_count):
    run, replace, written_files = make_run(OLD_ALGORITHM), PartWriter.write_part, []

    def replace_then_interrupt(writer, file, table):
        replace(writer, file, table)
        written_files.append(file)
        if len(written_files) == write_count:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PartWriter, "write_part", replace_then_interrupt)
        with pytest.raises(KeyboardInterrupt):
            generate(photos, run)
    assert count_rows(run) == ((2, 0) if write_count == 1 else (0, 0))
    with pytest.raises(cgl.CglError, match="unfinished"):
        cgl.evaluate(run)
    generate(photos, run)
    assert count_rows(run) == (0, 3)


def test_generate_rejects_changed_settings_after_an_upgrade(photos, make_run):
    with pytest.raises(cgl.UsageError, match="seed was 0, now 1"):
        generate(photos, make_run(OLD_MODEL), seed=1)


def test_generate_rejects_the_bundled_model_for_a_custom_model_run(photos, make_run):
    with pytest.raises(cgl.UsageError, match=r"other weights, then at /models/old;.*--model"):
        generate(photos, make_run(OLD_MODEL | {"model": "/models/old"}))


def test_generate_rejects_a_custom_model_for_a_bundled_model_run(photos, make_run):
    with pytest.raises(cgl.UsageError, match="other weights, then at starter"):
        generate(photos, make_run(OLD_MODEL), model=resolve_model_location("starter"))


def test_generate_reuses_rows_of_the_same_weights_at_another_path(photos, make_run):
    assert generate(photos, make_run({"model": "/models/copy"})).reused == 3


def test_measure_asks_for_generate_after_the_bundled_model_changes(make_run):
    with pytest.raises(cgl.CglError, match=r"bundled model has changed.*`generate` again"):
        cgl.measure(make_run(OLD_MODEL), metric="subject_shift")
