from dataclasses import replace

import pytest

from cgl.core.layout import Kind
from cgl.inference.device_agreement import measure_agreement


@pytest.fixture(scope="module")
def photo(catalog):
    return catalog / "mug.jpg"


@pytest.fixture(scope="module")
def candidate(designer, photo):
    return designer.design(photo, raw=True)[0]


def shift_elements(candidate, fraction):
    dx = round(fraction * candidate.size.width)
    elements = tuple(element._replace(left=element.left + dx) for element in candidate.elements)
    return replace(candidate, elements=elements)


@pytest.mark.parametrize(("shift_fraction", "expected"), [(0.005, 1), (0.02, 0.5)])
def test_measure_agreement_counts_shifted_layouts(
    designer, photo, candidate, shift_fraction, expected
):
    candidates = [candidate, shift_elements(candidate, shift_fraction)]
    assert measure_agreement([(photo, candidates)], designer) == expected


def test_measure_agreement_rejects_other_kinds(designer, photo, candidate):
    elements = tuple(element._replace(kind=Kind.EMBELLISHMENT) for element in candidate.elements)
    assert measure_agreement([(photo, [replace(candidate, elements=elements)])], designer) == 0


def test_measure_agreement_is_zero_without_candidates(designer):
    assert measure_agreement([], designer) == 0
