"""Commands on S3, against MinIO where it is installed and otherwise against moto's server."""

import json
import os
import shutil
from pathlib import Path

import boto3
import pytest

import cgl
from cgl.model_io.model_store import resolve_model_location
from cgl.runs.schema import candidate_to_row
from tests.support.helpers import run_cgl
from tests.support.servers import start_s3_server

pytestmark = pytest.mark.s3
NO_CREDENTIALS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
FEED = "feed.csv run --allow-bucket shop"


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    with start_s3_server(tmp_path_factory.mktemp("s3")):
        yield boto3.resource("s3").create_bucket(Bucket="shop")


@pytest.fixture(scope="module")
def s3_ray(bucket):
    """One Ray, whose workers inherit the server's address."""
    from cgl.distributed import cluster

    with cluster.connect_to_ray(None):
        yield


@pytest.mark.ray
def test_generate_resumes_with_every_location_on_s3(bucket, s3_ray, catalog, designer):
    key = "summer 100%/café #1+2.jpg"
    bucket.upload_file(catalog / "mug.jpg", f"photos/{key}")
    bucket.upload_file(catalog / "bag.jpg", "photos/bare-key")
    bucket.put_object(Key="photos/README", Body=b"hello")
    bucket.put_object(Key="photos/directory/", Body=b"")
    for file in Path(str(resolve_model_location("starter"))).iterdir():
        bucket.upload_file(file, f"model/{file.name}")
    assert cgl.generate("s3://shop/photos/", "s3://shop/run", model="s3://shop/model").images == 2
    bucket.upload_file(catalog / "lamp.jpg", f"photos/{key}")
    assert cgl.generate("s3://shop/photos/", "s3://shop/run", model="s3://shop/model").reused == 1
    cgl.filter_run("s3://shop/run", "s3://shop/best.jsonl", top=1)
    assert cgl.render("s3://shop/run", "s3://shop/out", wireframe=True).pictures == 2
    best = json.loads(bucket.Object("best.jsonl").get()["Body"].read().splitlines()[-1])
    expected = candidate_to_row(designer.design(catalog / "lamp.jpg")[0])
    del expected["document"]
    assert (
        best.items() >= {"image_id": key, "source": f"s3://shop/photos/{key}", **expected}.items()
    )
    assert len(list(bucket.objects.filter(Prefix="out/"))) == 3


@pytest.fixture(scope="module")
def two_bucket_run(bucket, s3_ray, catalog, tmp_path_factory):
    """A run and its summary, for a feed in `shop` that refers to `shop`, `allowed` and `other`."""
    feed = "id,image\n"
    for name in ("shop", "allowed", "other"):
        target = bucket if name == "shop" else boto3.resource("s3").create_bucket(Bucket=name)
        target.upload_file(catalog / "mug.jpg", "mug.jpg")
        feed += f"{name},s3://{name}/mug.jpg\n"
    bucket.put_object(Key="feeds/feed.csv", Body=feed.encode())
    run = tmp_path_factory.mktemp("run")
    return run, cgl.generate("s3://shop/feeds/feed.csv", run, allow_bucket="allowed")


@pytest.mark.ray
def test_generate_blocks_buckets_that_are_not_allowed(two_bucket_run):
    summary = two_bucket_run[1]
    assert (summary.images, summary.error_reasons) == (3, {"blocked": 1})


@pytest.mark.ray
@pytest.mark.parametrize(
    ("stored_buckets", "expected_count"), [("unchanged", 2), (["shop"], 1), (None, 2)]
)
def test_render_uses_the_buckets_stored_in_the_run(
    two_bucket_run, tmp_path, stored_buckets, expected_count
):
    run = shutil.copytree(two_bucket_run[0], tmp_path / "run")
    manifest = json.loads((run / "run.json").read_text())
    if stored_buckets is None:
        # As cgl 0.1.0 wrote it.
        del manifest["allow_bucket"]
    elif stored_buckets != "unchanged":
        manifest["allow_bucket"] = stored_buckets
    (run / "run.json").write_text(json.dumps(manifest))
    assert cgl.render(run, tmp_path / "out", wireframe=True).pictures == expected_count


@pytest.mark.parametrize(
    ("arguments", "environment", "exit_status", "message"),
    [
        ("s3://none/photos run", {}, 1, "the bucket of s3://none/photos does not exist"),
        (". s3://none/run", {}, 1, "the bucket of s3://none/run"),
        ("s3://shop/none run", {}, 1, "s3://shop/none does not exist"),
        ("feed.csv run", {}, 2, "--allow-bucket shop "),
        ("s3://shop/a run", NO_CREDENTIALS, 1, "credentials"),
        (FEED, NO_CREDENTIALS, 1, "credentials"),
        *(
            pytest.param(
                *(arguments, {"AWS_SECRET_ACCESS_KEY": "wrong"}, 1, "SignatureDoesNotMatch"),
                marks=pytest.mark.skipif(not shutil.which("minio"), reason="moto takes any key"),
            )
            for arguments in ("s3://shop/a run", FEED)
        ),
    ],
)
def test_generate_reports_s3_errors_in_one_line(
    bucket, catalog, tmp_path, arguments, environment, exit_status, message
):
    shutil.copy(catalog / "mug.jpg", tmp_path)
    (tmp_path / "feed.csv").write_text("id,image\n1,s3://shop/a.jpg\n")
    result = run_cgl("generate", *arguments.split(), cwd=tmp_path, env=os.environ | environment)
    assert (result.returncode, len(result.stderr.splitlines())) == (exit_status, 1)
    assert message in result.stderr
    assert not (tmp_path / "run").exists()
