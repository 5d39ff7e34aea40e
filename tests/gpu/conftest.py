"""These tests need CUDA, but neither Ray, boto3 nor DuckDB, and they run on Python 3.12."""

import pytest
import torch


@pytest.fixture(scope="session", autouse=True)
def device():
    if not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    return torch.device("cuda", torch.cuda.current_device())
