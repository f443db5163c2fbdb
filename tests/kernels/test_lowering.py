"""The compiler's short cuts, beside what Python makes of the same functions."""

import gc
import itertools

import numba
import numpy as np
import pytest

from subsetopt.kernels.compiler import jit


def compiled(function, **options):
    return numba.njit(function, **jit._KERNEL | options)


def index(cube, i, j):
    cube[i, j, -1] += cube[0][j][i] + cube[j, i][1] + cube[-1][i, j]
    cube[i][-2][0] = len(cube[j]) + 10 * cube[i].size + 100 * cube[j, i].strides[0] + cube[i][1:][j, 0]


@pytest.mark.parametrize("order", "CF")
def test_items_and_rows_are_found_from_either_end(order):
    kernel = compiled(index)
    for i, j in itertools.product(range(-3, 3), repeat=2):
        ours, theirs = (np.arange(60.0).reshape(3, 4, 5).copy(order) for _ in range(2))
        kernel(ours, i, j)
        index(theirs, i, j)
        np.testing.assert_array_equal(ours, theirs)


@jit.step
def item(matrix, i):
    return matrix[i][2]


def test_bounds_can_still_be_checked(monkeypatch):
    monkeypatch.setenv("NUMBA_BOUNDSCHECK", "1")
    try:
        kernel = compiled(lambda matrix, i: item(matrix, i))
        assert kernel(np.ones((2, 3)), -2) == 1
        for shape, i in (((2, 3), 2), ((2, 3), -3), ((2, 2), 0)):
            with pytest.raises(IndexError):
                kernel(np.ones(shape), i)
    finally:
        monkeypatch.undo()
        numba.config.reload_config()


def arithmetic(a, b, n):
    return max(a, b), min(a, b), max(n, a, b), min(n, 1), a**2, n**2, n**3, (n > 0) ** 2


def test_extremes_and_squares_follow_python_even_at_nan():
    kernel, values = compiled(arithmetic), (-np.inf, -1.5, 0.0, 2.5, np.nan)
    for arguments in itertools.product(values, values, (-3, 2)):
        np.testing.assert_array_equal(kernel(*arguments), arithmetic(*arguments))


def carry(n):
    total = 0
    for i in range(n):
        if i % 3 == 0:
            earlier = i + 1
        total += earlier
    return total


def test_a_variable_that_is_set_in_one_place_keeps_its_value_between_rounds():
    assert [*map(compiled(carry), range(9))] == [*map(carry, range(9))]


@pytest.mark.parametrize("was_collecting", [False, True])
def test_the_garbage_collector_is_left_as_it_was(was_collecting):
    (gc.enable if was_collecting else gc.disable)()
    try:
        assert compiled(lambda x: x + 1)(1) == 2
        assert gc.isenabled() == was_collecting
    finally:
        gc.enable()
