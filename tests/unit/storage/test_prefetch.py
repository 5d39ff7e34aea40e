from cgl.storage.prefetch import prefetch_items
from tests.support.waiting import wait_until


def test_prefetch_items_produces_one_item_ahead():
    produced = []
    items = prefetch_items(produced.append(number) or number for number in range(3))
    assert next(items) == 0
    wait_until(lambda: produced == [0, 1], timeout_seconds=20)
    assert list(items) == [1, 2]
