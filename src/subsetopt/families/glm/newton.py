"""Newton's method. It keeps an old Hessian for as long as that converges fast, since a new one costs many steps."""

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.families.glm.likelihood import Likelihood, Newton, evaluate, form_hessian
from subsetopt.families.glm.ridge import penalise_gradient, penalise_hessian, penalty_between
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, broadcast, largest, magnitude, maximum
from subsetopt.kernels.linalg.cholesky import factorise, solve
from subsetopt.kernels.linalg.dense import copy, dot, fill, subtract
from subsetopt.kernels.linalg.products import SPARE, combine_columns, correlate

MAX_STEPS = 300
NO_BUDGET = 1 << 60
WORK_BETWEEN_LOOKS = 50_000_000  # at the clock
_FAST = 0.12  # the slowest rate that an old Hessian may have. Separation shrinks the decrement to 1 / e^2.
UNSEEN = 1e-14  # the share of a loss that may be rounding
_MAX_UNSEEN_STEPS = 8
_STRIDE = 10.0  # how much further than the largest predictor a step may move any


@step
def choose(newton: Newton, count: int) -> None:
    """Begin a fit on the first `count` of `newton.chosen`. The ones come after them."""
    head, chosen, design = newton.head[0], newton.chosen, newton.design
    for a in range(count, count + 1 + SPARE):
        chosen[a] = len(design.columns) - 1
    head.count = count + design.has_intercept
    head.size, head.can_reuse, head.is_borrowed = head.count * newton.width, False, False
    head.steps, head.unseen, head.rate = 0, 0, _FAST


@step
def predict(newton: Newton, coefficients: Floats, out: Floats) -> None:
    head, design = newton.head[0], newton.design
    combine_columns(design.columns, newton.chosen, head.count, design.n, coefficients, out)
    head.work += 50 + design.n * (head.size + 4) // 9


@step
def multiply_transposed(newton: Newton, rows: Floats, out: Floats) -> None:
    head, design = newton.head[0], newton.design
    correlate(design.columns, newton.chosen, head.count, design.n, rows[: newton.width], out)
    head.work += 50 + (design.n + 20) * (head.size + 2) // 9


@step
def copy_all(source: Floats, rows: Floats) -> None:
    for c in range(len(source)):
        copy(source[c], rows[c], source.shape[1])


@step
def measure(likelihood: Likelihood, newton: Newton) -> float:
    head = newton.head[0]
    head.work += 50 + 4 * newton.design.n * newton.width
    head.unpenalised = evaluate(likelihood, newton)
    head.loss = head.unpenalised + penalty_between(newton, newton.coefficients, newton.coefficients)
    return head.loss


@inlined
def find_gradient(newton: Newton) -> None:
    multiply_transposed(newton, newton.residuals, newton.gradient)
    penalise_gradient(newton)


@step
def find_hessian(likelihood: Likelihood, newton: Newton) -> None:
    copy_all(newton.state, newton.curvature)
    form_hessian(likelihood, newton)
    penalise_hessian(newton)


@step
def start_afresh(likelihood: Likelihood, newton: Newton) -> None:
    """Go to the fit that has only intercepts."""
    head, design = newton.head[0], newton.design
    fill(newton.coefficients, 0.0, head.size)
    for c in range(newton.width * design.has_intercept):
        newton.coefficients[head.size - newton.width + c] = design.intercepts[c]
    head.can_reuse = False
    predict(newton, newton.coefficients, newton.predictors)
    measure(likelihood, newton)


@inlined
def start_warm(likelihood: Likelihood, newton: Newton, empty_loss: float) -> None:
    """Start from the predictors that are there, unless having no columns is better. After separation it can be."""
    if not measure(likelihood, newton) <= empty_loss:
        start_afresh(likelihood, newton)


@step
def recall(newton: Newton, by_column: Floats) -> None:
    """Take the coefficients from a row for each column, with the intercepts last."""
    for a in range(newton.head[0].count):
        for c in range(newton.width):
            newton.coefficients[a * newton.width + c] = by_column[newton.chosen[a], c]
    predict(newton, newton.coefficients, newton.predictors)


@step
def remember(newton: Newton, by_column: Floats) -> None:
    for a in range(newton.head[0].count):
        for c in range(newton.width):
            by_column[newton.chosen[a], c] = newton.coefficients[a * newton.width + c]


@step
def _factor_hessian(newton: Newton) -> None:
    size = newton.head[0].size
    factorise(newton.factor, newton.hessian, size, newton.damping)
    newton.head[0].work += size * (40 + size + size * size // 50)


@step
def _solve_for_step(newton: Newton) -> float:
    size = newton.head[0].size
    copy(newton.gradient, newton.step, size)
    newton.head[0].work += size * (15 + size // 8)
    return solve(newton.factor, newton.step, size)


@step
def find_step(likelihood: Likelihood, newton: Newton) -> None:
    """Write the gradient, the step, its decrement and the changes that it makes."""
    head = newton.head[0]
    find_gradient(newton)
    decrement = _solve_for_step(newton) if head.can_reuse else np.inf
    head.is_fresh = not decrement < min(head.rate * head.decrement, head.loss)
    if head.is_fresh:
        find_hessian(likelihood, newton)
        _factor_hessian(newton)
        decrement, head.is_borrowed = _solve_for_step(newton), False
    head.decrement = decrement
    predict(newton, newton.step, newton.changes)


@step
def _move(likelihood: Likelihood, newton: Newton, length: float) -> float:
    for b in blocks(newton.head[0].size):
        newton.coefficients[b] = newton.departure[b] + length * newton.step[b]
    for c in range(newton.width):
        predictors, origin, changes = newton.predictors[c], newton.origin[c], newton.changes[c]
        for b in blocks(newton.design.n):
            predictors[b] = origin[b] + length * changes[b]
    return measure(likelihood, newton)


@step
def _slope(newton: Newton) -> float:
    """Return how steeply half the loss falls along the step. At its start, that is the decrement."""
    slope = -penalty_between(newton, newton.coefficients, newton.step)
    for c in range(newton.width):
        slope += dot(newton.residuals[c], newton.changes[c], newton.design.n)
    return slope


@step
def _longest_step(newton: Newton) -> float:
    """A step that lowers the loss can still throw light rows so far that they have no curvature to return by."""
    predictor = change = broadcast(0.0)
    for c in range(newton.width):
        for b in blocks(newton.design.n):
            predictor = maximum(predictor, magnitude(newton.predictors[c][b]))
            change = maximum(change, magnitude(newton.changes[c][b]))
    return (_STRIDE + largest(predictor)) / largest(change)


@step
def take_step(likelihood: Likelihood, newton: Newton) -> bool:
    """Go along the step as far as is good, and say whether it is worth finding another. If not, stay."""
    head = newton.head[0]
    head.steps, head.unseen = head.steps + 1, 0 if head.decrement > UNSEEN * head.loss else head.unseen + 1
    if head.steps > MAX_STEPS or head.unseen > _MAX_UNSEEN_STEPS:
        return False
    copy_all(newton.predictors, newton.origin)
    copy(newton.coefficients, newton.departure, head.size)
    rounding = UNSEEN * (head.loss + newton.design.n)
    limit, longest = head.loss + rounding, _longest_step(newton)
    length = first = min(1.0, longest)
    while not _move(likelihood, newton, length) <= limit:
        length /= 4
        if not length > 1e-20 * first:
            copy_all(newton.origin, newton.predictors)
            copy(newton.departure, newton.coefficients, head.size)
            measure(likelihood, newton)
            head.can_reuse = False
            return not head.is_fresh
    # Under separation each step only divides what is left by e, so go further.
    if head.is_fresh and length == 1 and _slope(newton) > 0.3 * head.decrement:
        while 2 * length <= min(8.0, longest) and _slope(newton) > 0:
            limit = head.loss + rounding
            if not _move(likelihood, newton, 2 * length) <= limit:
                _move(likelihood, newton, length)
                break
            length *= 2
    head.can_reuse = length == 1 and newton.can_reuse_curvature
    return True


@step
def minimise(likelihood: Likelihood, newton: Newton, precision: float, zero: float, budget: int) -> bool:
    """Go on until a step promises under the share `precision` of the loss, or the loss is `zero` or less.

    That last promise comes off the loss. Return False if the budget of work ran out. Another call then carries on.
    """
    head = newton.head[0]
    stop = head.work + budget
    while head.loss > zero:
        if head.work > stop:
            return False
        find_step(likelihood, newton)
        if head.decrement <= precision * head.loss:
            head.loss -= head.decrement
            break
        # The old Hessian must end the fit in as many steps as a new one would cost and then need.
        head.rate = min(_FAST, (precision * head.loss / head.decrement) ** (1 / (2.5 + head.size / 10)))
        if not head.decrement > 0 or not take_step(likelihood, newton):
            break
    return True


@step
def restrict(newton: Newton, hessian: Floats, optimum: Floats, places: Ints, size: int) -> float:
    """Go to the least point on the chosen columns of a quadratic model on more, and take over its Hessian.

    The model has `size` coefficients, and `places` gives the position in it of each column. Return its rise in loss.
    """
    head, width, lost, sources = newton.head[0], newton.width, newton.gradient, newton.sources
    fill(lost, 0.0, size)
    fill(newton.step, 0.0, head.size)
    for i in range(size):
        lost[i] = optimum[i]
    for a in range(head.count):
        for c in range(width):
            sources[a * width + c] = source = places[newton.chosen[a]] * width + c
            lost[source] = 0.0
    for i in range(head.size):
        row, inherited = newton.hessian[i], hessian[sources[i]]
        for j in range(i + 1):
            row[j] = inherited[sources[j]]
        newton.coefficients[i], newton.step[i] = optimum[sources[i]], dot(inherited, lost, size)
    rise = 0.0
    for i in range(size):
        if lost[i]:
            rise += lost[i] * dot(hessian[i], lost, size)
    _factor_hessian(newton)
    rise -= solve(newton.factor, newton.step, head.size)
    subtract(newton.coefficients, -1.0, newton.step, head.size)
    predict(newton, newton.coefficients, newton.predictors)
    return rise
