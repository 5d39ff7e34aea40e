import numpy as np

from cgl.config.networks import GeneratorSpec
from cgl.inference.generator_stage import GeneratorStage
from cgl.models.constraints import FEATURES
from tests.support.helpers import make_canvas


def test_generator_stage_without_latent_decodes_distinct_constraints_once():
    spec, layout_counts = GeneratorSpec(latent=0), []

    def echo_constraints(images, log_aspects, constraints, noise):
        layout_counts.append(constraints.shape[1])
        return constraints[..., :5], constraints[..., :4]

    constraints = np.zeros((1, 6, spec.slots, FEATURES), np.float32)
    constraints[0, [1, 4], :, 2] = 1
    [layouts] = GeneratorStage(spec, echo_constraints)([make_canvas()], 6, 0, constraints)
    assert layout_counts == [2]
    assert layouts.kinds[:, 0].tolist() == [0, 2, 0, 0, 2, 0]
