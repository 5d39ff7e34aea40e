import pytest

from cgl import UsageError
from cgl.commands.submit import build_job


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_build_job_makes_paths_absolute(tmp_path):
    job = build_job(["cgl", "generate", "photos;ls", "s3://shop/run", "--size", "300x250", "-v"])
    expected = ["generate", f"{tmp_path}/photos;ls", "s3://shop/run", "--size=300x250", "--verbose"]
    assert job.arguments == expected
    assert [location.name for location in job.inputs] == ["photos;ls"]
    assert [location.name for location in job.outputs] == ["run"]


def test_build_job_uploads_config_and_overrides_its_paths(tmp_path):
    (tmp_path / "my job.toml").write_text('model = "mine"\nraw = true')
    job = build_job(["generate", "a", "b", "--no-raw", "--config", "my job.toml"])
    assert job.arguments[3:] == [f"--model={tmp_path}/mine", "--no-raw", "--config=job.toml"]
    assert job.files == {"job.toml": b'model = "mine"\nraw = true'}


@pytest.mark.parametrize(
    ("line", "expected_inputs", "expected_outputs"),
    [
        ("train data starter --init starter --saliency other", {"data", "other"}, ["starter"]),
        ("prepare coco data --inpaint white --images posters", {"coco", "posters"}, ["data"]),
        ("evaluate a b --inpaint lama.onnx", {"a", "b", "lama.onnx"}, []),
        ("demo", set(), ["demo"]),
    ],
)
def test_build_job_collects_declared_paths(line, expected_inputs, expected_outputs):
    job = build_job(line.split())
    assert {location.name for location in job.inputs} == expected_inputs
    assert [location.name for location in job.outputs] == expected_outputs


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train a b --config job.toml", "did you mean 'epochs'"),
        ("train a", "Missing argument 'MODEL'"),
        ("submit -- demo", "cannot submit 'submit'"),
        ("", "cannot submit ''"),
    ],
)
def test_build_job_rejects_invalid_command(tmp_path, line, message):
    (tmp_path / "job.toml").write_text("epoch = 3")
    with pytest.raises(UsageError, match=message):
        build_job(line.split())
