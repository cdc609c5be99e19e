"""Gradients by central differences, which know none of gcomp's rules."""

import numpy as np

from .bounded import Bounded, exact

# Balances the curvature that a step meets against the rounding that it magnifies.
STEP = 2.0**-22
# What the rounding of the backward pass itself may add, relative to its terms.
SLACK = 1e-9


def gradients(function, arguments, wrt, seed):
    """The gradients of sum(seed * function(hold, arguments)), for f64 arguments.

    The function passes each constant to the gradient through `hold`, which in a
    moved run gives what the first run had in that place.
    """
    held = []
    centre = function(lambda results: held.append(results) or results, arguments)

    def moved(position, element, step):
        values = arguments[position].value.copy()
        values.flat[element] += step
        changed = [*arguments[:position], exact(values), *arguments[position + 1 :]]
        constants = iter(held)
        return function(lambda results: next(constants, results), changed)

    def slope(position, element):
        up, down = (moved(position, element, step) for step in (STEP, -STEP))
        right, left = (up.wide - centre.wide) / STEP, (centre.wide - down.wide) / STEP
        # A kink or a jump within the step shows as two sides that disagree.
        doubt = np.abs(right - left) + (up.bound + down.bound + centre.bound) / STEP
        doubt = doubt + SLACK * (1 + np.abs(right))
        bound = np.sum(np.abs(seed.wide) * doubt + seed.bound * (np.abs(right) + doubt))
        value = np.sum(seed.wide * (right + left) / 2)
        return (value, bound) if np.isfinite(value + bound) else (0, np.inf)

    results = []
    for position in wrt:
        x = arguments[position]
        pairs = np.array([slope(position, i) for i in range(x.value.size)])
        results.append(Bounded(*pairs.T.reshape(2, *x.shape)))
    return results
