import os
from pathlib import Path

import pytest
from hypothesis import settings
from PIL import Image

import cgl
from cgl.datasets.sample_catalog import write_sample_brief, write_sample_catalog, write_sample_feed
from cgl.storage import Location
from tests.support.helpers import ROOT, disable_ray, run_cgl

os.environ.update(AWS_EC2_METADATA_DISABLED="true", HF_HUB_OFFLINE="1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """A test has the marker of its directory, and of the services that its fixtures start."""
    for item in items:
        item.add_marker(item.path.relative_to(ROOT / "tests").parts[0])
        if not {"local_ray", "job"}.isdisjoint(item.fixturenames):
            item.add_marker("ray")
    # The files that start Ray take longest, so xdist's workers finish together if those go first.
    ray_files = {item.path for item in items if item.get_closest_marker("ray")}
    items.sort(key=lambda item: item.path not in ray_files)


@pytest.fixture(scope="session")
def catalog(tmp_path_factory):
    directory = tmp_path_factory.mktemp("catalog")
    write_sample_catalog(Location.parse(directory))
    return directory


@pytest.fixture(scope="module")
def local_ray():
    """One Ray for all the jobs of a module, which saves starting one for each."""
    from cgl.distributed import cluster

    with cluster.connect_to_ray(None):
        yield


@pytest.fixture(scope="module")
def without_ray():
    with disable_ray():
        yield


@pytest.fixture(scope="session")
def sample_brief(tmp_path_factory):
    """A sale ad's brief, with the sample feed and its photos beside it."""
    directory = Location.parse(tmp_path_factory.mktemp("shop"))
    write_sample_catalog(directory / "photos")
    write_sample_feed(directory)
    return Path(write_sample_brief(directory, has_feed=True).path)


@pytest.fixture(scope="session")
def ad_run(sample_brief, tmp_path_factory):
    run = tmp_path_factory.mktemp("ad-run")
    sizes = ["1080x1350", "300x250"]
    with disable_ray():
        cgl.generate(sample_brief.parent / "feed.csv", run, brief=sample_brief, size=sizes)
    return run


@pytest.fixture(scope="session")
def designer():
    return cgl.Designer()


@pytest.fixture(scope="session")
def posters(catalog, tmp_path_factory):
    directory = tmp_path_factory.mktemp("posters")
    cgl.synth(catalog, directory, count=24)
    return directory


@pytest.fixture(scope="session")
def messy_catalog(catalog, tmp_path_factory):
    """40 valid photos, 2 invalid ones and 2 non-image files."""
    directory = tmp_path_factory.mktemp("messy")
    photos = sorted(catalog.iterdir())
    (directory / "deep" / "er").mkdir(parents=True)
    for index in range(39):
        photo = photos[index % len(photos)]
        (directory / "deep" / f"{index:02}-{photo.name}").write_bytes(photo.read_bytes())
    Image.open(photos[0]).save(directory / "deep/er/=café #1 100%.PNG")
    (directory / "cut.jpg").write_bytes(photos[0].read_bytes()[:3000])
    (directory / "empty.webp").touch()
    (directory / ".DS_Store").write_text("x")
    (directory / "notes.txt").write_text("x")
    return directory


@pytest.fixture(scope="session")
def job(messy_catalog, tmp_path_factory):
    """The messy catalog's run directory, and what the command printed."""
    run = tmp_path_factory.mktemp("run")
    return run, run_cgl("generate", messy_catalog, run)


@pytest.fixture(scope="session")
def run(job):
    assert job[1].returncode == 0, job[1].stderr
    return job[0]


def pytest_make_parametrize_id(val, argname):
    """Generated files hold timestamps, and parallel workers must collect equal ids."""
    return argname if isinstance(val, bytes) and len(val) > 40 else None
