"""The compiled bookkeeping of a replay.

A slot holds one observation and, unless that is the last of its episode so far, the step taken from it.
The agent's slots form one ring for each env, and the demonstrations' slots follow them. An item is a run
of slots that can be sampled. Each of the two stores has its own sum tree over the slots where items start.
"""

import numpy as np

from gym_demogrid.engine.chance import uniform
from gym_demogrid.engine.jit import allocating_kernel, kernel, rule, subroutine
from gym_demogrid.engine.state import Record

AGENT, DEMO = 0, 1

SLOT_RECORD = np.dtype(
    [
        ("reward", np.float32),
        ("error", np.float32),  # The actor's own TD error, or NaN if it gave none.
        ("age", np.int32),  # Steps since the episode began.
        ("lap", np.uint16),  # How often the slot has been reused, which tells a stale key.
        ("acted", np.bool_),
        ("terminated", np.bool_),
    ],
    align=True,
)

LEDGER_RECORD = np.dtype(
    [
        ("random", np.uint64),
        ("ring", np.int64),  # Slots for each env.
        ("length", np.int64),
        ("period", np.int64),
        ("margin", np.int64),  # Items this close to being overwritten are dropped.
        ("first_slot", np.int64, (2,)),
        ("root", np.int64, (2,)),  # Where each store's tree begins in the one array of sums.
        ("leaves", np.int64, (2,)),
        ("items", np.int64, (2,)),
        ("highest", np.float64, (2,)),
        ("exponent", np.float64),
        ("importance_exponent", np.float64),
        ("eta", np.float64),
        ("floor", np.float64),
    ],
    align=True,
)

LAP_BITS = 16


@rule
def _store_of(ledger: Record, slot: int) -> int:
    return DEMO if slot >= ledger.first_slot[DEMO] else AGENT


@rule
def _shift(ledger: Record, slot: int, steps: int) -> int:
    """The slot that lies `steps` later, or earlier, in the same env."""
    if _store_of(ledger, slot) == DEMO:
        return slot + steps
    return slot - slot % ledger.ring + (slot + steps) % ledger.ring


@rule
def _leaf(ledger: Record, slot: int) -> int:
    store = _store_of(ledger, slot)
    return ledger.leaves[store] + slot - ledger.first_slot[store]


@subroutine
def _set_weight(ledger: Record, sums: np.ndarray, slot: int, weight: float) -> None:
    store = _store_of(ledger, slot)
    root, node = np.uint64(ledger.root[store]), np.uint64(_leaf(ledger, slot))
    if sums[root + node] == weight:
        return
    ledger.items[store] += (weight > 0) - (sums[root + node] > 0)
    ledger.highest[store] = max(ledger.highest[store], weight)
    one = np.uint64(1)
    sums[root + node] = weight
    while node > one:  # Adding the two children afresh, not a difference, lets no rounding build up.
        weight += sums[root + (node ^ one)]
        node >>= one
        sums[root + node] = weight


@rule
def _weight(ledger: Record, largest: float, mean: float) -> float:
    return (ledger.eta * largest + (1 - ledger.eta) * mean + ledger.floor) ** ledger.exponent


@subroutine
def _offer(ledger: Record, slots: np.ndarray, sums: np.ndarray, head: int, length: int) -> None:
    """Make the `length` steps before `head` an item, at the actor's own priority or else the highest yet."""
    largest = total = 0.0
    for back in range(1, length + 1):
        error = abs(slots[_shift(ledger, head, -back)].error)
        largest, total = max(largest, error), total + error
    known = np.isfinite(total)
    weight = _weight(ledger, largest, total / length) if known else ledger.highest[_store_of(ledger, head)]
    _set_weight(ledger, sums, _shift(ledger, head, -length), weight)


@subroutine
def _offer_tail(ledger: Record, slots: np.ndarray, sums: np.ndarray, head: int) -> None:
    """At an episode's end, offer one shorter item if some steps are in no full one."""
    age = slots[head].age
    if 0 < age < ledger.length:
        _offer(ledger, slots, sums, head, age)
    elif age > ledger.length and (age - ledger.length) % ledger.period:
        _offer(ledger, slots, sums, head, ledger.length - ledger.period + (age - ledger.length) % ledger.period)


@subroutine
def _advance(ledger: Record, slots: np.ndarray, sums: np.ndarray, head: int, age: int) -> int:
    head = _shift(ledger, head, 1)
    if _store_of(ledger, head) == AGENT:
        _set_weight(ledger, sums, _shift(ledger, head, ledger.margin), 0.0)
    slot = slots[head]
    slot.acted, slot.terminated, slot.age = False, False, age
    slot.lap += 1
    return head


@subroutine
def _add_step(
    ledger: Record, slots: np.ndarray, sums: np.ndarray, head: int, reward: float, terminated: bool, error: float
) -> int:
    slot = slots[head]
    slot.acted, slot.reward, slot.terminated, slot.error = True, reward, terminated, error
    head = _advance(ledger, slots, sums, head, slot.age + 1)
    past = slots[head].age - ledger.length
    if past >= 0 and past % ledger.period == 0:
        _offer(ledger, slots, sums, head, ledger.length)
    return head


@kernel
def begin(
    ledgers: np.ndarray, slots: np.ndarray, sums: np.ndarray, heads: np.ndarray, running: np.ndarray, lanes: np.ndarray
) -> None:
    for lane in lanes:
        if running[lane]:
            _offer_tail(ledgers[0], slots, sums, heads[lane])
        heads[lane], running[lane] = _advance(ledgers[0], slots, sums, heads[lane], 0), True


@kernel
def add(
    ledgers: np.ndarray,
    slots: np.ndarray,
    sums: np.ndarray,
    heads: np.ndarray,
    running: np.ndarray,
    lanes: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
    errors: np.ndarray,
) -> None:
    for at, lane in enumerate(lanes):
        heads[lane] = _add_step(ledgers[0], slots, sums, heads[lane], rewards[at], terminated[at], errors[at])
        if terminated[at] or truncated[at]:
            running[lane] = False
            _offer_tail(ledgers[0], slots, sums, heads[lane])


@kernel
def add_demos(
    ledgers: np.ndarray,
    slots: np.ndarray,
    sums: np.ndarray,
    lengths: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
) -> None:
    ledger, step = ledgers[0], 0
    head = ledger.first_slot[DEMO]
    for episode, length in enumerate(lengths):
        for left in range(length, 0, -1):
            head = _add_step(ledger, slots, sums, head, rewards[step], left == 1 and terminated[episode], np.nan)
            step += 1
        _offer_tail(ledger, slots, sums, head)
        head += 1


@allocating_kernel
def draw(
    ledgers: np.ndarray, slots: np.ndarray, sums: np.ndarray, demo_ratio: float, count: int, span: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Draw items and follow each for up to `span` steps.

    Returns keys, is_demo, importance weights, paths `[span + 1, count]` that stay at their last slot once
    an episode ends, rewards `[span, count]`, the steps in each path, and whether it ends in termination.
    """
    ledger = ledgers[0]
    is_demo, left = np.empty(count, np.bool_), np.empty(count)
    nodes, roots = np.ones(count, np.uint64), np.empty(count, np.uint64)
    limits = np.empty(count, np.uint64)
    for at in range(count):
        is_demo[at] = uniform(ledger) < demo_ratio
        store = DEMO if is_demo[at] else AGENT
        roots[at], limits[at] = ledger.root[store], ledger.leaves[store]
        left[at] = uniform(ledger) * sums[ledger.root[store] + 1]
    # A level at a time for the whole batch, so that the processor can wait for many cache misses at once.
    level = 1
    while level < max(ledger.leaves[AGENT], ledger.leaves[DEMO]):
        level *= 2
        for at in range(count):
            if nodes[at] < limits[at]:
                child = nodes[at] + nodes[at]
                first = sums[roots[at] + child]
                second = (left[at] >= first) & (sums[roots[at] + child + np.uint64(1)] > 0)
                left[at] -= first * second
                nodes[at] = child + np.uint64(second)

    keys, weights = np.empty(count, np.int64), np.ones(count, np.float32)
    paths, rewards = np.empty((span + 1, count), np.int64), np.zeros((span, count), np.float32)
    steps, terminated = np.zeros(count, np.int64), np.zeros(count, np.bool_)
    least = np.inf
    for at in range(count):
        store = DEMO if is_demo[at] else AGENT
        slot = ledger.first_slot[store] + np.int64(nodes[at] - limits[at])
        keys[at], paths[0, at] = (slot << LAP_BITS) | slots[slot].lap, slot
        left[at] = ledger.items[store] * sums[roots[at] + nodes[at]] / sums[ledger.root[store] + 1]
        least = min(least, left[at])
        for step in range(span):
            if slots[slot].acted:
                rewards[step, at], terminated[at] = slots[slot].reward, slots[slot].terminated
                steps[at] += 1
                slot = _shift(ledger, slot, 1)
            paths[step + 1, at] = slot
    if ledger.exponent:
        for at in range(count):
            weights[at] = np.float32(least / left[at]) ** np.float32(ledger.importance_exponent)
    return keys, is_demo, weights, paths, rewards, steps, terminated


@allocating_kernel
def reprioritize(ledgers: np.ndarray, slots: np.ndarray, sums: np.ndarray, keys: np.ndarray, errors: np.ndarray) -> int:
    """`errors` is `[steps, items]`, with NaN for steps that do not count. Returns a bad item's place, or -1."""
    ledger, weights = ledgers[0], np.empty(len(keys))
    for at, key in enumerate(keys):
        largest, total, counted = 0.0, 0.0, 0
        for error in errors[:, at]:
            if not np.isnan(error):
                largest, total, counted = max(largest, abs(error)), total + abs(error), counted + 1
        if not (counted and np.isfinite(total) and 0 <= key >> LAP_BITS < len(slots)):
            return at
        weights[at] = _weight(ledger, largest, total / counted)
    for at, key in enumerate(keys):
        slot = key >> LAP_BITS
        alive = sums[ledger.root[_store_of(ledger, slot)] + _leaf(ledger, slot)] > 0
        if alive and slots[slot].lap == key - (slot << LAP_BITS):
            _set_weight(ledger, sums, slot, weights[at])
    return -1
