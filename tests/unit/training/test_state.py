import pytest

from cgl.training.state import TrainingState

EPOCH = {"epoch": 1, "losses": {"mask": 1.0}, "validation": {}}


@pytest.mark.parametrize(
    ("metadata", "expected_step"),
    [
        ({}, 0),
        ({"epochs": [EPOCH]}, 5),
        ({"epochs": [EPOCH], "step": 7, "losses": {"mask": [3.0, 2]}}, 7),
    ],
)
def test_from_metadata_finds_the_step(metadata, expected_step):
    assert TrainingState.from_metadata(metadata, steps_per_epoch=5).step == expected_step


def test_pop_mean_losses_averages_each_loss_over_its_own_steps():
    state = TrainingState(0, [], {})
    state.add_losses({"box": 1})
    state.add_losses({"box": 3, "adversarial": 5})
    assert state.pop_mean_losses() == {"box": 2, "adversarial": 5}
    assert state.to_metadata() == {"step": 0, "losses": {}, "epochs": []}
