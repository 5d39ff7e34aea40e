import pytest
import ray

from cgl.distributed.cluster import connect_to_ray
from cgl.errors import CglError


def test_connect_to_ray_names_a_local_startup_timeout(monkeypatch):
    def raise_timeout(**_):
        raise Exception("The current node timed out during startup.\nLog lines follow.")

    monkeypatch.setattr(ray, "init", raise_timeout)
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    expected = r"failed to start: The current node timed out during startup\. If"
    with pytest.raises(CglError, match=expected), connect_to_ray("local"):
        pass
