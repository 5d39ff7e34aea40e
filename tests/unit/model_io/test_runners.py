import dataclasses
import weakref

import safetensors.numpy

from cgl.model_io.model_store import SALIENCY, read_network
from cgl.model_io.runners import get_cpu_runner


def test_get_cpu_runner_is_shared_only_by_equal_networks():
    stored = read_network("starter", SALIENCY)
    weights = {key: array * 0 for key, array in stored.decode_weights().items() if array.ndim}
    retrained = dataclasses.replace(stored, weights=safetensors.numpy.save(weights))
    runner, retrained_runner = get_cpu_runner(stored), get_cpu_runner(retrained)
    assert get_cpu_runner(read_network("starter", SALIENCY)) is runner
    assert retrained_runner is not runner
    reference = weakref.ref(retrained_runner)
    del retrained_runner
    assert reference() is None
