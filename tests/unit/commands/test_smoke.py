from dataclasses import replace

import pytest

from cgl import CglError
from cgl.commands.smoke import check_agreement


@pytest.fixture(scope="module")
def photo(catalog):
    return catalog / "mug.jpg"


@pytest.fixture(scope="module")
def candidates(designer, photo):
    return designer.design(photo, raw=True)


def shift_right(candidate):
    offset = candidate.width // 20
    return replace(
        candidate, elements=[e._replace(left=e.left + offset) for e in candidate.elements]
    )


def test_check_agreement_accepts_equal_layouts(designer, photo, candidates):
    assert check_agreement({photo: candidates}, designer, "cuda") == 1


def test_check_agreement_rejects_shifted_layouts(designer, photo, candidates):
    mixed = [*candidates[:3], shift_right(candidates[3])]
    with pytest.raises(CglError, match="only 75% of the layouts on cuda"):
        check_agreement({photo: mixed}, designer, "cuda")
