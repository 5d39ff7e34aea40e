import pytest

from cgl.config.training import TrainSpec
from cgl.training.schedule import compute_cosine_lr_scale, compute_lr_scale, compute_ramp
from tests.support.helpers import ROOT

PAPER = TrainSpec.load(ROOT / "jobs/train-paper.toml")


def test_paper_job_has_the_hyperparameters_of_section_6_1():
    schedule = PAPER.schedule
    assert (PAPER.epochs, PAPER.batch_size, PAPER.generator.input_size) == (300, 128, (240, 350))
    assert (schedule.generator_lr, schedule.generator_backbone_lr) == (1e-4, 1e-5)
    assert (schedule.discriminator_lr, schedule.discriminator_backbone_lr) == (1e-3, 1e-4)
    assert PAPER.partial_fraction > 0


def test_paper_job_decays_the_learning_rate_after_epoch_200():
    scales = [compute_lr_scale(PAPER.schedule, epoch / 300) for epoch in (0.01, 200, 200.01, 300)]
    assert scales == [1, 1, 0.1, 0.1]


def test_paper_job_ramps_the_adversarial_weight_from_epoch_50():
    phase = (PAPER.schedule.adversarial_from, PAPER.schedule.adversarial_full)
    ramps = [compute_ramp(epoch / 300, *phase) for epoch in (50, 175, 300)]
    assert [PAPER.loss.adversarial * ramp for ramp in ramps] == pytest.approx([0, 0.5, 1])


def test_cosine_lr_scale_warms_up_before_decaying():
    scales = [compute_cosine_lr_scale(progress) for progress in (0.01, 2 / 3, 1)]
    assert scales == pytest.approx([0.5, 0.01 + 0.99 * 0.5**1.5, 0.01])


def test_finetune_job_freezes_the_backbones_of_any_initial_model():
    spec = TrainSpec.load(ROOT / "jobs/finetune.toml", init="model", schedule={"warm_up": 0.5})
    assert (spec.init, spec.steps, spec.schedule.warm_up) == ("model", 900, 0.5)
    assert (spec.schedule.generator_backbone_lr, spec.schedule.discriminator_backbone_lr) == (0, 0)
