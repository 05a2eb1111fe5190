import numpy as np
import pytest

from auricle.task.products import products


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (51, 4608), (65, 40_704), (130, 1031)])
def test_it_is_the_matrix_product_and_no_window_changes_another(rows, columns):
    random = np.random.default_rng(0)
    windows, weights = (random.standard_normal((n, columns), np.float32) for n in (16, rows))

    found = products(windows, weights)

    np.testing.assert_allclose(found, windows.astype(float) @ weights.T, atol=1e-3)
    alone = [products(window[None].copy(), weights)[0] for window in windows]
    np.testing.assert_array_equal(found, alone)
