import pytest

from cgl.errors import CglError
from cgl.storage import Location
from cgl.storage.lease import LEASE_FILE_NAME, acquire_lease


def test_acquire_lease_keeps_rejecting_other_writers(tmp_path):
    directory = Location.parse(tmp_path / "run")
    with acquire_lease(directory):
        for _ in range(2):
            with pytest.raises(CglError, match="another job"), acquire_lease(directory):
                pass


def test_acquire_lease_removes_only_the_empty_directories_that_it_created(tmp_path):
    with pytest.raises(KeyError), acquire_lease(Location.parse(tmp_path / "new/run")):
        raise KeyError
    assert list(tmp_path.iterdir()) == []


def test_acquire_lease_removes_the_lease_file_of_a_killed_job(tmp_path):
    (tmp_path / LEASE_FILE_NAME).touch()
    with acquire_lease(Location.parse(tmp_path)):
        (tmp_path / "ads.csv").touch()
    assert list(tmp_path.iterdir()) == [tmp_path / "ads.csv"]
