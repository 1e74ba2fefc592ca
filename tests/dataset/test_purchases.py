"""The compact storage of the purchase arrays."""

import numpy as np
import pytest

from tcnbr_tui.dataset.purchases import cast_or_broadcast
from testkit.stores import make_store


@pytest.mark.parametrize(("quantity", "item_bytes"), [(32_767, 2), (32_768, 4)])
def test_item_quantity_has_smallest_dtype_that_fits(quantity, item_bytes):
    quantities = make_store([(0, "a", "p", quantity), (1, "a", "p", 1)], {"p": 1}).purchases.item_quantity
    assert (quantities.tolist(), quantities.itemsize) == ([quantity, 1], item_bytes)


@pytest.mark.parametrize(("values", "stride"), [([7, 7, 7], 0), ([7, 7, 8], 4), ([7, 7], 4)])
def test_cast_or_broadcast_broadcasts_only_long_constant_array(values, stride, monkeypatch):
    monkeypatch.setattr("tcnbr_tui.dataset.purchases._MIN_BROADCAST_LENGTH", 2)
    array = cast_or_broadcast(np.array(values), np.int32)
    assert (array.tolist(), array.dtype, array.strides) == (values, np.int32, (stride,))
