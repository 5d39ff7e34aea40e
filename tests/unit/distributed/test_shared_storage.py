from cgl.distributed.shared_storage import create_probe_files
from cgl.storage import Location


def test_create_probe_files_writes_one_temporary_file_per_local_output(tmp_path):
    outputs = [Location.parse(tmp_path / "new/run"), Location.parse("s3://shop/run")]
    with create_probe_files([], outputs) as paths:
        [probe_file] = tmp_path.iterdir()
        assert paths == {f"{tmp_path}/new/run": str(probe_file)}
    assert list(tmp_path.iterdir()) == []
