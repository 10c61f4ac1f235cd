"""The compiled solver of the ME kernel's dual, in single or double precision.

It minimises ``log tr exp(-L(a)) + a.b`` over multipliers ``a >= 0``, one for each pair of samples,
by projected L-BFGS. Bounds are ``level * shape``; slacks and values are in units of `level`.

A matrix, or a vector over the pairs, is a layer of the `cube`, padded to a multiple of `TILE` rows
so that loops over it vectorise. `flat` is the same memory with one row a layer.
All state is in the caller's arrays, so a call can stop after any evaluation and the next go on.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from geome.methods.arrays import Array, Floats, Indices
from geome.methods.compiling import compiled, helper

TILE = 8
_BLAS_FROM = 256  # rows; below this, a call to BLAS is slower than the loops of `_multiply`
_PANEL = 64
_MEMORY = 4

# Layers of the cube: first those of `_exponentiate`.
_POWER, ROOT, _LEFT, _MIDDLE, _RIGHT = range(5)
# The last hold _MEMORY past steps, then the changes of slack over them.
_BOUND, _POINT, _SLACK, _TRIAL, _TRIAL_SLACK, _DIRECTION, _WEIGHT, _FREE, _STEPS = range(5, 14)
LAYERS = _STEPS + 2 * _MEMORY
# Rows of `nodes`, which holds vectors over the samples.
_DEGREE, _REST, _SEARCH, _IMAGE, _ANSWER, _DIAGONAL, _ROOT_DIAGONAL, _INVERSES, _ALONG = range(9)
NODE_ROWS = 9
# Entries of `state`.
_VALUE, _LENGTH, _STORED, _SQUARINGS, _TRIAL_SQUARINGS, FACTOR = range(6)
STATE_SIZE = 6

_SHORTEST_STEP = 1e-12

# Bader, Blanes & Casas (2019): the degree-8 Taylor polynomial of exp in three products.
_R = math.sqrt(177)
_X1, _X2, _X3, _X4 = (1 + _R) / 132, (1 + _R) / 528, 2 / 3, (29 * _R - 271) / 210
_X5, _X6, _X7 = 11 * (_R - 1) / 840, 11 * (_R - 9) / 3360, (89 - _R) / 2240
_NINE_FACTORIAL = math.factorial(9)
_Y2 = (857 - 58 * _R) / 630


@helper
def _mirror(cube: Floats, layer: int) -> None:
    """Copy a layer's lower triangle to its upper one."""
    for i in range(cube.shape[1]):
        for j in range(i):
            cube[layer, j, i] = cube[layer, i, j]


@helper
def _multiply(cube: Floats, left: int, right: int, out: int) -> None:
    """Multiply two commuting symmetric layers. The product is symmetric, so half is computed."""
    size = cube.shape[1] // TILE * TILE  # tells the compiler that no loop has a remainder
    if size >= _BLAS_FROM:
        for start in range(0, size, _PANEL):
            panel = np.dot(cube[left, start:], cube[right, start : start + _PANEL].T)
            for i in range(panel.shape[0]):
                row = cube[out, start + i, start:]
                for j in range(panel.shape[1]):
                    row[j] = panel[i, j]
        _mirror(cube, out)
        return
    # The eight sums of four rows by two stay in registers.
    for i in range(0, size, 4):
        for j in range(0, i + 4, 2):
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = cube.dtype.type(0)
            for k in range(size):
                a, b = cube[right, j, k], cube[right, j + 1, k]
                x0, x1 = cube[left, i, k], cube[left, i + 1, k]
                x2, x3 = cube[left, i + 2, k], cube[left, i + 3, k]
                a0, a1, a2, a3 = a0 + a * x0, a1 + a * x1, a2 + a * x2, a3 + a * x3
                b0, b1, b2, b3 = b0 + b * x0, b1 + b * x1, b2 + b * x2, b3 + b * x3
            for down, (a, b) in enumerate(((a0, b0), (a1, b1), (a2, b2), (a3, b3))):
                cube[out, i + down, j] = cube[out, j, i + down] = a
                cube[out, i + down, j + 1] = cube[out, j + 1, i + down] = b


@helper
def _is_short_enough(h: float, radius: float, size: int, accuracy: float) -> bool:
    """Tell whether the polynomial of hA, raised to 1 / h, is exp(A) to within `accuracy`.

    A's eigenvalues end near the log of its size, and those at the top need relative accuracy.
    Very negative ones add nearly nothing, so for them the polynomial need only stay small.
    """
    top, bottom = h * min(radius, math.log(size)), h * radius
    if top**9 / _NINE_FACTORIAL > accuracy or bottom > 4:
        return False
    lowest = math.exp(-bottom) + bottom**9 / _NINE_FACTORIAL / (1 + bottom / 10)
    return math.exp(math.log(lowest) / h) - math.exp(-radius) < 2 * accuracy


@helper
def _exponentiate(cube: Floats, flat: Floats, accuracy: float, fewest: int) -> int:
    """From A in layer _POWER, leave exp(A) there and exp(A / 2) in layer ROOT.

    Gives the number of squarings that it took, which is at least `fewest`.
    """
    real, size = cube.dtype.type, cube.shape[1]
    power, root, left = np.intp(_POWER), np.intp(ROOT), np.intp(_LEFT)
    middle, right = np.intp(_MIDDLE), np.intp(_RIGHT)
    _multiply(cube, power, power, root)
    norm = real(0)
    for i in range(size):
        total = real(0)
        for j in range(size):
            total += abs(cube[ROOT, i, j])
        norm = max(norm, total)
    squarings, h = 1, 0.5
    while squarings < fewest or not _is_short_enough(h, math.sqrt(norm), size, accuracy):
        if squarings == 40:
            break
        squarings, h = squarings + 1, h / 2
    a, b = real(_X1 * h**3), real(_X2 * h**4)
    for e in range(size * size):
        flat[_LEFT, e] = a * flat[_POWER, e] + b * flat[ROOT, e]
    _multiply(cube, root, left, middle)
    a, b, c, d = real(_X5 * h), real(_X6 * h * h), real(_X7), real(_X3 * h * h)
    for e in range(size * size):
        flat[_LEFT, e] = a * flat[_POWER, e] + b * flat[ROOT, e] + c * flat[_MIDDLE, e]
        flat[_MIDDLE, e] += d * flat[ROOT, e]
    for i in range(size):
        cube[_LEFT, i, i] += real(_X4)
    _multiply(cube, left, middle, right)
    a, b = real(h), real(_Y2 * h * h)
    for e in range(size * size):
        flat[_RIGHT, e] += a * flat[_POWER, e] + b * flat[ROOT, e]
    for i in range(size):
        cube[_RIGHT, i, i] += real(1)
    if squarings == 1:
        for e in range(size * size):
            flat[ROOT, e] = flat[_RIGHT, e]
    for remaining in range(squarings - 1, -1, -1):
        out = root if remaining % 2 else power
        _multiply(cube, right, right, out)
        right = out
    return squarings


@helper
def _even_eigenvalue(level: float, n: int) -> float:
    """Give L's eigenvalue if every bound were equal to `level`."""
    return math.log(max(1.0, 2 / level - n + 1))


@helper
def _evaluate(
    cube: Floats, flat: Floats, nodes: Floats, state: Array, n: int, level: float, tol: float
) -> tuple[float, bool]:
    """Give the trial's dual value and whether it solves. _POWER times FACTOR is then the kernel.

    L's spectrum is shifted so that the part that matters lies around 0, and its null vector is
    put at 0 too. That shortens the exponential, and small distances do not cancel.
    """
    real, size = cube.dtype.type, cube.shape[1]
    shift = _even_eigenvalue(level, n)
    each, zero, value = real(shift / n), real(0), 0.0
    for i in range(size):
        total, product = zero, zero
        for j in range(size):
            entry = cube[_TRIAL, i, j] - each if cube[_BOUND, i, j] > zero else zero
            product += cube[_TRIAL, i, j] * cube[_BOUND, i, j]
            total += entry
            cube[_POWER, i, j] = entry
        cube[_POWER, i, i] = -total
        value += product / 2
    # Never fewer squarings than before: going to and fro would make the value jump.
    state[_TRIAL_SQUARINGS] = _exponentiate(cube, flat, tol / 100, int(state[_SQUARINGS]))
    trace = -1.0
    for i in range(n):
        nodes[_DIAGONAL, i], nodes[_ROOT_DIAGONAL, i] = cube[_POWER, i, i], cube[ROOT, i, i]
        trace += cube[_POWER, i, i]
    mass = math.exp(-shift) * trace
    state[FACTOR] = factor = math.exp(-shift) / (1 + mass)
    for i in range(n):
        own, own_root = nodes[_DIAGONAL, i], nodes[_ROOT_DIAGONAL, i]
        for j in range(size):
            cube[_TRIAL_SLACK, i, j] = own + nodes[_DIAGONAL, j]
            cube[_WEIGHT, i, j] = own_root + nodes[_ROOT_DIAGONAL, j]
    scale, two, limit, misses = real(factor / level), real(2), real(tol), np.int32(0)
    for p in range(n * size):
        bound = flat[_BOUND, p]
        slack = bound - scale * (flat[_TRIAL_SLACK, p] - two * flat[_POWER, p])
        slack = slack if bound > zero else zero
        flat[_TRIAL_SLACK, p] = slack
        missed = (slack < -limit * bound) | ((slack > limit * bound) & (flat[_TRIAL, p] > limit))
        misses = np.int32(misses | missed)
    value += math.log1p(mass) / level
    # Not math.isfinite: numba writes that as a subtraction, which the optimiser may cancel.
    return value, misses == 0 and abs(value) < np.inf


@helper
def _precondition(cube: Floats, nodes: Floats, n: int, gain: float) -> None:
    """Multiply the direction, already weighted, by a model of the free pairs' inverse Hessian.

    Scaled by its diagonal, the Hessian is near (2I + B'B) / 4, B being the free pairs' incidence
    matrix. Woodbury's identity leaves a system over the samples, for conjugate gradients.
    """
    real, size = cube.dtype.type, cube.shape[1]
    for i in range(n):
        degree, rest = real(2), real(0)
        for j in range(size):
            degree += cube[_FREE, i, j]
            rest += cube[_DIRECTION, i, j]
        nodes[_DEGREE, i], nodes[_REST, i] = degree, rest
        nodes[_SEARCH, i] = nodes[_ANSWER, i] = 0
    before = real(np.inf)
    for _ in range(3):
        now, curvature = real(0), real(0)
        for i in range(n):
            now += nodes[_REST, i] * nodes[_REST, i] / nodes[_DEGREE, i]
        if not now > 1e-30:
            break
        for i in range(n):
            nodes[_SEARCH, i] = (
                nodes[_REST, i] / nodes[_DEGREE, i] + now / before * nodes[_SEARCH, i]
            )
        for i in range(n):
            image = nodes[_DEGREE, i] * nodes[_SEARCH, i]
            for j in range(size):
                image += cube[_FREE, i, j] * nodes[_SEARCH, j]
            nodes[_IMAGE, i] = image
            curvature += image * nodes[_SEARCH, i]
        length, before = now / curvature, now
        for i in range(n):
            nodes[_ANSWER, i] += length * nodes[_SEARCH, i]
            nodes[_REST, i] -= length * nodes[_IMAGE, i]
    # The model ignores that multipliers stop at 0. Trusting it in full takes up to twice the steps.
    twice, trust = real(2 * gain), real(0.85)
    for i in range(n):
        own = nodes[_ANSWER, i]
        for j in range(size):
            shared = trust * (own + nodes[_ANSWER, j])
            cube[_DIRECTION, i, j] = twice * cube[_WEIGHT, i, j] * (cube[_DIRECTION, i, j] - shared)


@helper
def _free_pairs(flat: Floats, pairs: int, scale: float) -> None:
    """Mark the pairs that will stay active, weight them, and start the direction on them.

    The Hessian's diagonal is near the square of a pair's squared distance in the kernel's root.
    """
    real = flat.dtype.type
    zero, two, share, inverse = real(0), real(2), real(0.05), real(1 / math.sqrt(scale))
    for p in range(pairs):
        root = max(flat[_WEIGHT, p] - two * flat[ROOT, p], real(1e-3))
        weight, slack = inverse / root, flat[_SLACK, p]
        free = real(1) if flat[_POINT, p] > share * slack * weight * weight else zero
        flat[_FREE, p], flat[_WEIGHT, p], flat[_DIRECTION, p] = free, weight * free, -slack * free


@helper
def _choose_direction(cube: Floats, flat: Floats, nodes: Floats, n: int, stored: int) -> None:
    """Run L-BFGS's two loops on the free pairs. The other multipliers head for 0."""
    real, pairs = flat.dtype.type, n * cube.shape[1]
    direction, free, weight = flat[_DIRECTION], flat[_FREE], flat[_WEIGHT]
    count, gain = min(stored, _MEMORY), 0.3
    for back in range(count):
        slot = _STEPS + (stored - 1 - back) % _MEMORY
        step, change = flat[slot], flat[slot + _MEMORY]
        curvature, whole, along, stiffness = real(0), real(0), real(0), real(0)
        for p in range(pairs):
            curvature += step[p] * change[p] * free[p]
            whole += step[p] * change[p]
            along += step[p] * direction[p]
            stiffness += change[p] * weight[p] * change[p] * weight[p]
        usable = curvature > 0.1 * abs(whole) + 1e-30 and stiffness > 0
        inverse = real(1 / curvature if usable else 0.0)
        if back == 0 and usable:
            gain = min(curvature / stiffness, 10.0)
        along *= inverse
        nodes[_INVERSES, back], nodes[_ALONG, back] = inverse, along
        for p in range(pairs):
            direction[p] -= along * change[p] * free[p]
    for p in range(pairs):
        direction[p] *= weight[p]
    _precondition(cube, nodes, n, gain)
    for back in range(count - 1, -1, -1):
        slot = _STEPS + (stored - 1 - back) % _MEMORY
        step, change, along = flat[slot], flat[slot + _MEMORY], real(0)
        for p in range(pairs):
            along += change[p] * direction[p]
        along = nodes[_ALONG, back] - nodes[_INVERSES, back] * along
        for p in range(pairs):
            direction[p] += along * step[p] * free[p]
    for p in range(pairs):
        direction[p] -= (real(1) - free[p]) * flat[_POINT, p]


@helper
def _accept(flat: Floats, pairs: int, state: Array, value: float, tol: float) -> bool:
    """Move to the trial if it is lower; else shorten the step."""
    real, stored = flat.dtype.type, int(state[_STORED])
    point, slack, trial, trial_slack = flat[_POINT], flat[_SLACK], flat[_TRIAL], flat[_TRIAL_SLACK]
    before, after = real(0), real(0)
    for p in range(pairs):
        before += (trial[p] - point[p]) * slack[p]
        after += (trial[p] - point[p]) * trial_slack[p]
    # Near the optimum the value drowns in rounding, and the slopes at both ends tell more.
    rise, noise = value - state[_VALUE], max(tol / 100, 1e-13) * abs(value)
    if state[_TRIAL_SQUARINGS] > state[_SQUARINGS]:
        noise *= 100
    if stored < 0 or rise < -noise or (rise < noise and before + after < 0):
        slot = _STEPS + max(stored, 0) % _MEMORY
        step, change = flat[slot], flat[slot + _MEMORY]
        for p in range(pairs):
            step[p], point[p] = trial[p] - point[p], trial[p]
        for p in range(pairs):
            change[p], slack[p] = trial_slack[p] - slack[p], trial_slack[p]
        state[_VALUE], state[_LENGTH], state[_STORED] = (
            value,
            min(1.0, 3 * state[_LENGTH]),
            stored + 1,
        )
        state[_SQUARINGS] = state[_TRIAL_SQUARINGS]
        return True
    if state[_LENGTH] < 0.02:
        # Projection has spoiled the direction. A scaled gradient always descends.
        for p in range(pairs):
            flat[_DIRECTION, p] = -slack[p] / max(flat[_BOUND, p], real(1e-3))
        state[_STORED] = 0
    shrink = before / (before - after) if before < 0 and after > 0 else 0.0
    state[_LENGTH] *= min(0.5, shrink) if shrink > 0.1 else 0.1
    return False


@helper
def _start(cube: Floats, shape: Array, past: Floats, k: int, even: float) -> None:
    """Set the bounds, and guess the multipliers at level k.

    past[0, k] solved the last matrix at this level. past[1] holds how much the solutions at the
    levels before have changed since that matrix, and the guess carries that trend on.
    """
    real, n = cube.dtype.type, len(shape)
    near = real(1.6 if k > 1 else 1.0 if k else 0.0)
    far = real(0.6 if k > 1 else 0.0)
    last, before, base, zero = max(k - 1, 0), max(k - 2, 0), real(even), real(0)
    for i in range(n):
        for j in range(n):
            cube[_BOUND, i, j] = shape[i, j]
        for j in range(n):
            trend = near * past[1, last, i, j] - far * past[1, before, i, j]
            cube[_TRIAL, i, j] = max(zero, base + past[0, k, i, j] + trend)
        cube[_BOUND, i, i] = cube[_TRIAL, i, i] = 0


@helper
def _finish(cube: Floats, past: Floats, k: int, factor: float, kernel: Array) -> None:
    """Keep the multipliers, and write the centred kernel."""
    n = len(kernel)
    for i in range(n):
        for j in range(n):
            past[1, k, i, j] = cube[_TRIAL, i, j] - past[0, k, i, j]
            past[0, k, i, j] = cube[_TRIAL, i, j]
            kernel[i, j] = factor * (cube[_POWER, i, j] - 1 / n)


def _advance(
    shapes: Array,
    levels: Array,
    tol: float,
    most: int,
    cold: bool,
    first: int,
    budget: int,
    past: Floats,
    cube: Floats,
    flat: Floats,
    nodes: Floats,
    state: Array,
    kernels: Array,
    solved: NDArray[np.bool_],
    evaluations: Indices,
) -> int:
    """Solve each shape at each level, from problem `first` on, until `budget` evaluations are made.

    Gives the number of the first problem that is not finished. One that takes `most` evaluations
    is given up.
    """
    real, n = cube.dtype.type, shapes.shape[1]
    pairs = n * cube.shape[1]
    for problem in range(first, solved.size):
        s, k = problem // len(levels), problem % len(levels)
        if evaluations[s, k] == 0:
            even = _even_eigenvalue(levels[k], n) / n if cold and problem == 0 else 0.0
            _start(cube, shapes[s], past, k, even)
            state[_STORED], state[_LENGTH], state[_SQUARINGS] = -1, 1, 1
        while True:
            if budget == 0:
                return problem
            budget -= 1
            _mirror(cube, np.intp(_TRIAL))
            value, solved[s, k] = _evaluate(cube, flat, nodes, state, n, levels[k], tol)
            evaluations[s, k] += 1
            stuck = evaluations[s, k] >= most or state[_LENGTH] < _SHORTEST_STEP
            if solved[s, k] or stuck:
                break
            if _accept(flat, pairs, state, value, tol):
                _free_pairs(flat, pairs, state[FACTOR] / levels[k])
                _choose_direction(cube, flat, nodes, n, int(state[_STORED]))
            length = real(state[_LENGTH])
            for p in range(pairs):
                flat[_TRIAL, p] = max(real(0), flat[_POINT, p] + length * flat[_DIRECTION, p])
        _finish(cube, past, k, state[FACTOR], kernels[s, k])
    return solved.size


# Each precision is compiled only if it is used.
ADVANCE: dict[type, Callable[..., int]] = {
    real: compiled(_advance) for real in (np.float32, np.float64)
}
