import pyarrow as pa
import pytest

from cgl.core.document import AdDocument, ImageLayer, PhotoLayer, Scrim, Shape, TextLine
from cgl.runs.document_schema import DOCUMENT_TYPE, read_document
from tests.support.documents import CUTOUT, DOCUMENT


@pytest.mark.parametrize("document", [DOCUMENT, DOCUMENT._replace(photo=CUTOUT, scrims=())])
def test_read_document_restores_a_stored_document(document):
    document = document._replace(font_digests=("0123456789ab",))
    assert read_document(pa.scalar(document, DOCUMENT_TYPE).as_py()) == document


def test_document_type_lists_every_field_in_order():
    assert tuple(DOCUMENT_TYPE.names) == AdDocument._fields
    assert tuple(DOCUMENT_TYPE["photo"].type.names) == PhotoLayer._fields
    layers = {"scrims": Scrim, "shapes": Shape, "images": ImageLayer, "lines": TextLine}
    for name, layer_class in layers.items():
        assert tuple(DOCUMENT_TYPE[name].type.value_type.names) == layer_class._fields
