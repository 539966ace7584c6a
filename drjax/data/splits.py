"""Deals examples into training, validation and test, the same way whatever the run's seed."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split

from drjax.data.examples import NO_GRADE, SPLITS, TEST, TRAIN, VALIDATION, Example
from drjax.data.leaks import Copies, Groups, tied_groups
from drjax.data.sets.known import KNOWN_SETS
from drjax.data.sets.opening import GENERATED_SITES
from drjax.data.tables import write_table
from drjax.errors import UserError

SPLIT_SEED = 42
METHODS = ("paper", "patient")
PAPER_SETS = ("aptos2019", "messidor2", *GENERATED_SITES)


class SplitConstraint(NamedTuple):
    """Where one example may go."""

    shares: dict[str, float]  # the splits that it may be dealt to, each with its share
    given: str  # its split if it cannot stay with its group; empty if it can follow the group
    roles: tuple[str, ...]  # all the splits that its set is named for


def split_examples(
    examples: Sequence[Example],
    copies: Copies,
    *,
    train: Sequence[str],
    validation: Sequence[str],
    test: Sequence[str],
    validation_share: float = 0.2,
    test_share: float = 0.3,
    method: str = "patient",
) -> list[str]:
    """Each example's split.

    `train`, `validation` and `test` name sets. A set named in several is dealt between them by
    grade, keeping a patient and copies of one photograph together. Splits that came with the labels
    are kept, even where they leak. `method="paper"` deals the paper's sets image by image instead.
    """
    if method not in METHODS:
        raise UserError(f"There is no split method {method!r}. Use {' or '.join(METHODS)}.")
    named = {TRAIN: train, VALIDATION: validation, TEST: test}
    held_out = {VALIDATION: validation_share, TEST: test_share}
    members: dict[str, list[int]] = {}
    for index, example in enumerate(examples):
        members.setdefault(example.dataset, []).append(index)
    roles = {name: tuple(split for split in SPLITS if name in named[split]) for name in members}

    wishes: dict[int, SplitConstraint] = {}
    for name, indices in members.items():
        if not roles[name]:
            raise ValueError(f"{name} is named for no split.")
        rows = [examples[index] for index in indices]
        if method == "paper" and name in PAPER_SETS:
            dealt = _deal_images(name, rows, _shares(roles[name], held_out))
            fixed = {split: SplitConstraint({split: 1.0}, split, roles[name]) for split in SPLITS}
            wishes.update(zip(indices, map(fixed.__getitem__, dealt), strict=True))
        else:
            wishes.update(zip(indices, _wishes(name, rows, roles[name], held_out), strict=True))

    splits = _deal_groups(examples, wishes, tied_groups(examples, copies))
    for name, indices in members.items():
        if empty := set(roles[name]) - {splits[index] for index in indices}:
            raise _too_small(name, len(indices), min(empty))
    return splits


def write_splits(path: Path, examples: Sequence[Example], splits: Sequence[str]) -> None:
    write_table(
        path,
        {
            "dataset": [example.dataset for example in examples],
            "image": [example.image for example in examples],
            "split": splits,
            "label": [None if example.label == NO_GRADE else example.label for example in examples],
            "patient": [example.patient for example in examples],
        },
    )


def _shares(roles: Sequence[str], held_out: dict[str, float]) -> dict[str, float]:
    if len(roles) == 1:
        return {roles[0]: 1.0}
    shares = {role: held_out[role] for role in roles if role != TRAIN}
    total = sum(shares.values())
    if min(shares.values()) <= 0 or (TRAIN in roles and total >= 1):
        raise UserError(
            f"The held-out shares are {' and '.join(map(str, shares.values()))}. Each must be "
            "above 0, and together they must stay below 1."
        )
    if TRAIN in roles:
        return {TRAIN: 1 - total, **shares}
    return {role: share / total for role, share in shares.items()}


def _deal_images(name: str, rows: Sequence[Example], shares: dict[str, float]) -> list[str]:
    """The paper's split: stratified by grade, blind to patients and copies."""
    grades = np.array([row.label for row in rows])
    first, *others = shares
    splits = np.full(len(rows), first, object)
    left = 1.0
    for role in reversed(others):
        rest = np.flatnonzero(splits == first)
        try:
            _, taken = train_test_split(
                rest, test_size=shares[role] / left, stratify=grades[rest], random_state=SPLIT_SEED
            )
        except ValueError:
            raise _too_small(name, len(rows), role) from None
        splits[taken] = role
        left -= shares[role]
    return splits.tolist()


def _wishes(
    name: str, rows: Sequence[Example], roles: tuple[str, ...], held_out: dict[str, float]
) -> Iterator[SplitConstraint]:
    """Rows marked with a split keep it. A role that no row is marked for is dealt from the rest."""
    # Rows that the user holds out are never trained on. A publisher's may be, if the user says so.
    honoured = SPLITS if TRAIN in roles and name not in KNOWN_SETS else roles
    marked = {row.split for row in rows if row.split in honoured}
    source, *others = roles
    shares = _shares([source, *(role for role in others if role not in marked)], held_out)
    wishes = {split: SplitConstraint({split: 1.0}, split, roles) for split in marked}
    if source in marked:
        wishes[source] = SplitConstraint(shares, source, roles)
    free = SplitConstraint(shares, source if len(roles) == 1 else "", roles)
    return (wishes.get(row.split, free) for row in rows)


def _deal_groups(
    examples: Sequence[Example], wishes: dict[int, SplitConstraint], groups: Groups
) -> list[str]:
    """Sends each group in turn where it best keeps every grade's counts in proportion."""
    splits = [""] * len(examples)
    dealt: Counter[tuple[str, int | None, str]] = Counter()
    totals: Counter[tuple[str, int | None]] = Counter()

    def strata(index: int) -> list[tuple[str, int | None]]:
        """An example that has a choice counts towards its grade and towards its whole set."""
        example = examples[index]
        has_choice = len(wishes[index].shares) > 1
        return [(example.dataset, example.label), (example.dataset, None)] if has_choice else []

    def crowding(group: Sequence[int], split: str) -> float:
        """How much the group would add to the sum of count² / target, least when in proportion."""
        added: Counter[tuple[str, int | None]] = Counter()
        cost = 0.0
        for index in group:
            for stratum in strata(index):
                count = dealt[*stratum, split] + added[stratum]
                cost += (2 * count + 1) / (wishes[index].shares[split] * totals[stratum])
                added[stratum] += 1
        return cost

    def options(group: Sequence[int]) -> list[str]:
        return [split for split in SPLITS if all(split in wishes[index].shares for index in group)]

    def turn(group: Sequence[int]) -> tuple[bool, bytes]:
        """Groups without a choice go first. A hash shuffles the rest, whatever the rows' order."""
        names = (f"{SPLIT_SEED}:{examples[index].image}" for index in group)
        lots = (hashlib.sha256(name.encode(errors="replace")).digest() for name in names)
        return len(options(group)) > 1, min(lots)

    totals.update(stratum for index in wishes for stratum in strata(index))
    for group in sorted(groups, key=turn):
        best = min(options(group), key=lambda split: crowding(group, split), default="")
        given = [split for split in SPLITS if any(wishes[index].given == split for index in group)]
        for index in group:
            splits[index] = best or _split_apart(wishes[index], given)
            dealt.update((*stratum, splits[index]) for stratum in strata(index))
    return splits


def _split_apart(wish: SplitConstraint, given: Sequence[str]) -> str:
    """Where the group cannot be kept whole: join a part of it, or at least stay out of training."""
    return wish.given or next((split for split in given if split in wish.roles), wish.roles[-1])


def _too_small(name: str, count: int, split: str) -> UserError:
    return UserError(
        f"{name} is too small to split: its {count:,} images leave none for {split}, with grades "
        f"in proportion and patients and copies kept whole. Add images, change the shares, or name "
        f"another set for {split}."
    )
