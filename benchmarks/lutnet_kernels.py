"""The inner loops that train the LUT network: discrete backfitting of one LUT at a time.

A row's `level` in a column is the number of that column's cuts that it reaches. Input k of LUT j is
`level[columns[j, k]] > cuts[j, k]`. `odds` is [class, row] of exp(tau * score), and `total` is its sum
over the classes. `users` and `cost` are [column, cut]: the LUT inputs that read a comparator, and its cells.
"""

import numpy as np
from harness import sized
from numba import njit

# A cut that no level exceeds: the input is unused.
UNUSED = 255
# Logic cells for one more bit in a sum.
WEIGHT_CELLS = 1.9
_WEIGHTS = -4, -2, -1, 0, 1, 2, 4
_RIVAL_CHANCE = 0.3

# Compiling takes far longer than a toy run.
_kernel = sized(njit(cache=True, fastmath=True), lambda function: function)


@_kernel
def _fire(by_column, columns, cuts, table, fired):
    """One LUT's output on every row."""
    a, b, c, d = by_column[columns[0]], by_column[columns[1]], by_column[columns[2]], by_column[columns[3]]
    cut_a, cut_b, cut_c, cut_d = cuts[0], cuts[1], cuts[2], cuts[3]
    # Two loops, since only the first can be vectorised.
    for i in range(len(fired)):
        fired[i] = (a[i] > cut_a) + 2 * (b[i] > cut_b) + 4 * (c[i] > cut_c) + 8 * (d[i] > cut_d)
    for i in range(len(fired)):
        fired[i] = table[fired[i]]


@_kernel
def class_scores(by_column, columns, cuts, tables, weights, biases):
    """[class, row], from levels as [column, row]."""
    classes, rows = weights.shape[1], by_column.shape[1]
    scores, fired = np.zeros((classes, rows), np.int16), np.empty(rows, np.uint8)
    for c in range(classes):
        scores[c] = biases[c]
    for j in range(len(weights)):
        if weights[j].any():
            _fire(by_column, columns[j], cuts[j], tables[j], fired)
            for c in range(classes):
                weight = np.int16(weights[j, c])
                if weight:
                    for i in range(rows):
                        scores[c, i] += weight * fired[i]
    return scores


@_kernel
def _scale(odds, total, c, fired, if_quiet, if_fired):
    for i in range(len(total)):
        new = odds[c, i] * (if_fired if fired[i] else if_quiet)
        total[i] += new - odds[c, i]
        odds[c, i] = new


@_kernel
def _rewire(rows, losses, columns, cuts, order, users, cost, cut_counts, price, histogram, table):
    """Choose the inputs in `order` again, fill `table`, and give the change in loss plus price.

    `losses` is each row's change in loss if the LUT fires.
    """
    count, width = rows.shape
    address = np.zeros(count, np.uint8)
    for k in range(4):
        for i in range(count):
            address[i] |= (rows[i, columns[k]] > cuts[k]) << k
    for k in order:
        histogram[:] = 0
        low = (1 << k) - 1
        whole = np.zeros(8, np.float32)
        for i in range(count):
            others, loss = (address[i] & low) | (address[i] >> (k + 1) << k), losses[i]
            whole[others] += loss
            for column in range(width):
                histogram[column, rows[i, column], others] += loss
        best, columns[k], cuts[k] = np.minimum(whole, 0).sum() - 1e-3, 0, UNUSED
        below = np.zeros(8, np.float32)
        for column in range(width):
            below[:] = 0
            for cut in range(cut_counts[column]):
                change = 0.0 if users[column, cut] else price * cost[column, cut]
                for others in range(8):
                    below[others] += histogram[column, cut, others]
                    change += min(below[others], 0) + min(whole[others] - below[others], 0)
                if change < best:
                    best, columns[k], cuts[k] = change, column, cut
        for i in range(count):
            address[i] = address[i] & (15 - (1 << k)) | (rows[i, columns[k]] > cuts[k]) << k
    sums = np.zeros(16)
    for i in range(count):
        sums[address[i]] += losses[i]
    value, live = np.minimum(sums, 0).sum(), 0
    for k in range(4):
        if cuts[k] != UNUSED:
            live |= 1 << k
            value += 0.0 if users[columns[k], cuts[k]] else price * cost[columns[k], cuts[k]]
    for entry in range(16):
        table[entry] = sums[entry & live] < 0
    return value


@_kernel
def _reweigh(odds, total, labels, fired, weights, biases, tau, price):
    """Make the best change of one of a LUT's weights, where it fires or, with the bias, where it does not."""
    classes, rows = odds.shape
    hits, inverse = np.zeros((2, classes)), 1 / total
    for i in range(rows):
        hits[fired[i], labels[i]] += 1
    best, move = 1e30, (0, 0, 0)
    for c in range(classes):
        fired_mass = fired_bend = mass = bend = 0.0
        for i in range(rows):
            chance = odds[c, i] * inverse[i]
            mass += chance
            bend += chance - chance * chance
            fired_mass += chance * fired[i]
            fired_bend += (chance - chance * chance) * fired[i]
        slopes = mass - fired_mass - hits[0, c], fired_mass - hits[1, c]
        bends = bend - fired_bend, fired_bend
        for new in _WEIGHTS:
            step = new - weights[c]
            for side in range(2 if 0 < abs(step) <= 2 else 0):
                shift = tau * (step if side else -step)
                added = int(new != 0) - int(weights[c] != 0)
                guess = shift * slopes[side] + shift * shift * bends[side] / 2 + price * WEIGHT_CELLS * added
                if guess < best:
                    best, move = guess, (c, new, side)
    if best > price:
        return
    # The quadratic guess chose the move. The loss itself decides on it.
    c, new, side = move
    step = new - weights[c]
    shift = tau * (step if side else -step)
    change = price * WEIGHT_CELLS * (int(new != 0) - int(weights[c] != 0)) - shift * hits[side, c]
    growth = np.exp(shift) - 1
    for i in range(rows):
        if fired[i] == side:
            x = growth * odds[c, i] * inverse[i]
            change += x - x * x / 2 if abs(x) < 0.05 else np.log(1 + x)
    if change < 0:
        _scale(odds, total, c, fired, 1.0 if side else growth + 1, growth + 1 if side else 1.0)
        weights[c] = new
        biases[c] -= 0 if side else step


@_kernel
def _add(odds, total, fired, weights, tau):
    """Add a LUT to the scores, or with a negative `tau` take it out."""
    for c in range(len(weights)):
        if weights[c]:
            _scale(odds, total, c, fired, 1.0, np.exp(tau * weights[c]))


@_kernel
def _count_users(users, columns, cuts, step):
    for k in range(4):
        if cuts[k] != UNUSED:
            users[columns[k], cuts[k]] += step


@_kernel
def _sample(by_row, labels, odds, total, weights, tau, rows, losses):
    """Fill `rows`, and their `losses` if a LUT with these weights fired. Give their number."""
    raised = total.copy()
    for c in range(len(weights)):
        if weights[c]:
            growth = np.exp(tau * weights[c]) - 1
            for i in range(len(total)):
                raised[i] += growth * odds[c, i]
    small = 0.03 * tau
    own, count, carried = np.exp(-tau * weights), 0, np.random.random() * small
    for i in range(len(total)):
        x = raised[i] / total[i] * own[labels[i]] - 1
        # Rows that hardly matter are sampled.
        if abs(x) < small:
            carried += abs(x)
            if carried < small:
                continue
            carried -= small
            losses[count] = small if x > 0 else -small
        else:
            losses[count] = np.log(1 + x)
        for column in range(by_row.shape[1]):
            rows[count, column] = by_row[i, column]
        count += 1
    return count


@_kernel
def sweep(by_row, by_column, labels, odds, luts, comparators, tau, price, hybrid, births, seed):
    """Choose every LUT again, in a random order. A hybrid also drops LUTs, and tries `births` new ones."""
    np.random.seed(seed)
    all_columns, all_cuts, tables, all_weights, biases = luts
    users, cost, cut_counts = comparators
    total, fired = odds.sum(axis=0), np.empty(len(labels), np.uint8)
    all_rows, all_losses = np.empty_like(by_row), np.empty(len(labels), np.float32)
    histogram = np.zeros((by_row.shape[1], cost.shape[1] + 1, 8), np.float32)
    rival_table = np.empty(16, np.uint8)
    for j in np.random.permutation(len(all_weights)):
        columns, cuts, table, weights = all_columns[j], all_cuts[j], tables[j], all_weights[j]
        fresh = not weights.any()
        if fresh:
            if births == 0:
                continue
            births -= 1
            weights[np.random.randint(len(odds))] = 1 + (np.random.random() < 0.3)
            cuts[:], table[:] = UNUSED, 0
        else:
            _fire(by_column, columns, cuts, table, fired)
            _add(odds, total, fired, weights, -tau)
            _count_users(users, columns, cuts, -1)
        count = _sample(by_row, labels, odds, total, weights, tau, all_rows, all_losses)
        rows, losses, order = all_rows[:count], all_losses[:count], np.random.permutation(4)
        inputs = order if fresh else order[:2]
        value = _rewire(rows, losses, columns, cuts, inputs, users, cost, cut_counts, price, histogram, table)
        if np.random.random() < _RIVAL_CHANCE:
            # The rival starts from one old input and a random one.
            wires, marks, column = columns.copy(), cuts.copy(), np.random.randint(by_row.shape[1])
            marks[order[1:3]] = UNUSED
            wires[order[0]] = column
            marks[order[0]] = np.random.randint(cut_counts[column]) if cut_counts[column] else UNUSED
            inputs = np.array([order[1], order[2], order[3], order[0]])
            rival = _rewire(
                rows, losses, wires, marks, inputs, users, cost, cut_counts, price, histogram, rival_table
            )
            if rival < value:
                value, columns[:], cuts[:], table[:] = rival, wires, marks, rival_table
        if (
            hybrid
            and value + price * (((cuts != UNUSED).sum() > 1) + WEIGHT_CELLS * (weights != 0).sum()) > 0
        ):
            weights[:] = 0
            continue
        _fire(by_column, columns, cuts, table, fired)
        _add(odds, total, fired, weights, tau)
        if hybrid:
            _reweigh(odds, total, labels, fired, weights, biases, tau, price)
        if weights.any():
            _count_users(users, columns, cuts, 1)
