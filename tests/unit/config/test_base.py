import pytest

from cgl import UsageError
from cgl.config.commands import COMMANDS
from cgl.config.generation import EvaluateSpec, GenerateSpec
from cgl.config.training import TrainSpec
from cgl.content.brief import BriefSpec
from tests.support.helpers import ROOT


@pytest.mark.parametrize("path", sorted((ROOT / "jobs").iterdir()), ids=lambda path: path.name)
def test_spec_loads_example_job(path):
    command_name = "train" if path.stem == "finetune" else path.stem.partition("-")[0]
    assert COMMANDS[command_name].load_declaration().get_spec_class().load(path).model_fields_set


def test_spec_reads_file_saved_on_windows(tmp_path):
    (tmp_path / "job.toml").write_bytes(b'\xef\xbb\xbfseed = 3\r\nsize = "300 X 250"\r\n')
    spec = GenerateSpec.load(tmp_path / "job.toml")
    assert (spec.seed, spec.size) == (3, ((300, 250),))


def test_spec_prefers_overrides_unless_they_are_none(tmp_path):
    (tmp_path / "job.toml").write_text("seed = 3\ncandidates = 2")
    spec = GenerateSpec.load(tmp_path / "job.toml", candidates=4, seed=None)
    assert (spec.seed, spec.candidates) == (3, 4)


def test_spec_merges_nested_tables(tmp_path):
    (tmp_path / "job.toml").write_text("[loss]\nbox = 1.0\ngiou = 3.0")
    loss = TrainSpec.load(tmp_path / "job.toml", loss={"box": 7}).loss
    assert (loss.box, loss.giou, loss.kind) == (7, 3, 2)


def test_spec_reads_and_dumps_renamed_fields_under_released_keys():
    spec = TrainSpec.load(partial_share=0.5, schedule={"generator_rate": 0.25})
    assert (spec.partial_fraction, spec.schedule.generator_lr) == (0.5, 0.25)
    stored = spec.model_dump(mode="json")
    assert (stored["partial_share"], stored["schedule"]["generator_rate"]) == (0.5, 0.25)
    assert TrainSpec.load(**stored) == spec


def test_evaluate_spec_accepts_json_key(tmp_path):
    (tmp_path / "job.toml").write_text("json = true")
    assert EvaluateSpec.load(tmp_path / "job.toml").as_json
    assert not EvaluateSpec.load(tmp_path / "job.toml", as_json=False).as_json


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epoch = 3", "unknown key 'epoch' .did you mean 'epochs'"),
        ("[generator]\nlatnet = 3", "unknown key 'generator.latnet' .did you mean 'latent'"),
        ("partial_fraction = 0.1", "unknown key 'partial_fraction' .did you mean 'partial_share'"),
        ("partial_share = 2", "^partial_share: .* less than or equal to 1$"),
        ("[generator]\nheads = 5", "5 heads do not divide"),
        ("[loss]\nbox = nan", "loss.box"),
        ("epochs = ", "line 1|end of document"),
        ("config = 1", "unknown key 'config'"),
    ],
)
def test_spec_error_names_the_cause(tmp_path, text, message):
    (tmp_path / "job.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        TrainSpec.load(tmp_path / "job.toml")


def test_validate_config_reports_an_invalid_item_without_the_length_of_its_list():
    with pytest.raises(UsageError) as error:
        BriefSpec.validate_config({"treatments": ["cut"]})
    assert (
        str(error.value)
        == "treatments.1: Input should be 'full_bleed', 'cutout', 'split' or 'card'"
    )
