"""Deals examples into training, validation and test. docs/splits.md has the rules."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from drjax.data.config import DataConfig
from drjax.data.examples import SPLITS, TEST, TRAIN, VALIDATION, Example
from drjax.data.leaks import Copies, Groups, tied_groups
from drjax.data.lots import deal, draw_lot, lot_names
from drjax.data.sets.known import KNOWN_SETS
from drjax.data.sets.opening import GENERATED_SITES
from drjax.data.split_tables import has_fixed_split
from drjax.errors import UserError

PAPER_SETS = ("aptos2019", "messidor2", *GENERATED_SITES)
# Training lies between the others, so that changing one held-out share leaves the other split be.
_SIDES = (TEST, TRAIN, VALIDATION)

Shares = Mapping[str, float]


class SplitConstraint(NamedTuple):
    """Where one example may go."""

    shares: Shares  # the splits that it may be dealt to
    given: str  # its split if it cannot stay with its group; empty if it can follow the group
    roles: tuple[str, ...]  # all the splits that its set is named or marked for


def split_examples(
    examples: Sequence[Example], digests: Sequence[str], copies: Copies, data: DataConfig
) -> list[str]:
    """Each example's split.

    A set that is named for several splits is dealt between them, and a patient and the copies of
    a photograph stay together. Splits that came with the labels are kept, even where they leak.

    Args:
        examples: The images of all the sets.
        digests: Each one's SHA-256.
        copies: Those that show the same photograph.
        data: Names each split's sets, as the examples' `dataset` does.
    """
    groups, names = tied_groups(examples, copies), lot_names(examples, digests)
    if data.folds or data.held_out_site:
        examples = _marked_for_cross_validation(examples, groups, names, data)
    members: dict[str, list[int]] = defaultdict(list)
    for index, example in enumerate(examples):
        members[example.dataset].append(index)

    constraints: dict[int, SplitConstraint] = {}
    for name, indices in members.items():
        rows = [examples[index] for index in indices]
        constraints.update(zip(indices, _constraints(name, rows, data), strict=True))
    splits = _deal_groups(examples, constraints, groups, names, data.split_seed)

    for name, indices in members.items():
        wanted = {split for index in indices for split in constraints[index].shares}
        if empty := wanted - {splits[index] for index in indices}:
            raise _too_small(name, len(indices), min(empty))
    return splits


def is_the_papers(data: DataConfig) -> bool:
    """Whether every set is dealt image by image, as in the paper."""
    named = {*data.train, *data.validation, *data.test}
    return data.split == "paper" and named <= set(PAPER_SETS) and not data.overruled


def _constraints(name: str, rows: Sequence[Example], data: DataConfig) -> Iterator[SplitConstraint]:
    """Rows marked with a split keep it. A role that no row is marked for is dealt from the rest."""
    roles = tuple(split for split in SPLITS if name in getattr(data, split))
    if not roles:
        raise ValueError(f"{name} is named for no split.")
    settled = {row.split for row in rows}
    if TRAIN in roles and (data.folds or data.held_out_site):
        roles, settled = SPLITS, {TEST}
    elif data.split == "paper" and name in PAPER_SETS and not data.split_file:
        dealt = _deal_images(name, rows, _shares(roles, data), data.split_seed)
        return (SplitConstraint({split: 1.0}, split, roles) for split in dealt)
    # Rows that the user holds out are never trained on. A publisher's may be, if the user says so.
    users_own = name not in KNOWN_SETS or data.split_file or has_fixed_split(name, data)
    settled &= set(SPLITS if TRAIN in roles and users_own else roles)
    source, *others = roles
    shares = _shares([source, *(role for role in others if role not in settled)], data)
    marked = {
        split: SplitConstraint(shares if split == source else {split: 1.0}, split, roles)
        for split in settled
    }
    places = tuple(split for split in SPLITS if split in roles or split in settled)
    free = SplitConstraint(shares, source if len(places) == 1 else "", places)
    return (marked.get(row.split, free) for row in rows)


def _shares(roles: Sequence[str], data: DataConfig) -> Shares:
    if len(roles) == 1:
        return {roles[0]: 1.0}
    shares = {role: getattr(data, f"{role}_share") for role in roles if role != TRAIN}
    total = sum(shares.values())
    if min(shares.values()) <= 0 or (TRAIN in roles and total >= 1):
        raise UserError(
            "The held-out shares (`config.data.validation_share` and `config.data.test_share`) "
            f"come to {' and '.join(map(str, shares.values()))} for one of the sets. Each must be "
            "above 0, and together they must stay below 1."
        )
    if TRAIN in roles:
        return {TRAIN: 1 - total, **shares}
    return {role: share / total for role, share in shares.items()}


def _deal_images(name: str, rows: Sequence[Example], shares: Shares, seed: int) -> list[str]:
    """The paper's split: stratified by grade, blind to patients and copies."""
    from sklearn.model_selection import train_test_split  # slow to import

    grades = np.array([row.label for row in rows])
    first, *others = shares
    splits = np.full(len(rows), first, object)
    left = 1.0
    for role in reversed(others):
        rest = np.flatnonzero(splits == first)
        try:
            _, taken = train_test_split(
                rest, test_size=shares[role] / left, stratify=grades[rest], random_state=seed
            )
        except ValueError:
            raise _too_small(name, len(rows), role) from None
        splits[taken] = role
        left -= shares[role]
    return splits.tolist()


def _deal_groups(
    examples: Sequence[Example],
    constraints: Mapping[int, SplitConstraint],
    groups: Groups,
    names: Sequence[str],
    seed: int,
) -> list[str]:
    splits = [""] * len(examples)
    by_shares: dict[tuple[tuple[str, float], ...], list[Sequence[int]]] = defaultdict(list)
    for group in groups:
        members = [constraints[index] for index in group]
        if options := [side for side in _SIDES if all(side in each.shares for each in members)]:
            shares = tuple((side, max(each.shares[side] for each in members)) for side in options)
            by_shares[shares].append(group)
            continue
        # The group cannot stay whole. Each image joins a part of it, or stays out of training.
        given = [split for split in SPLITS if any(each.given == split for each in members)]
        for index, each in zip(group, members, strict=True):
            joined = next((split for split in given if split in each.roles), each.roles[-1])
            splits[index] = each.given or joined
    for shares, peers in by_shares.items():
        sides, sizes = zip(*shares, strict=True)
        for index, side in _deal_by_grade(examples, peers, names, sizes, f"split {seed}"):
            splits[index] = sides[side]
    return splits


def _deal_by_grade(
    examples: Sequence[Example],
    groups: Groups,
    names: Sequence[str],
    shares: Sequence[float],
    salt: str,
) -> Iterator[tuple[int, int]]:
    """Each member's index and side. Every grade of every site is dealt on its own."""
    kinds = [(example.site_name, example.label, bool(example.diseased)) for example in examples]
    counts = Counter(kinds)
    strata = defaultdict(list)
    for group in groups:  # by its rarest grade, which is the likeliest to miss a side
        strata[min((counts[kinds[index]], kinds[index]) for index in group)].append(group)
    for peers in strata.values():
        lots = [draw_lot(min(names[index] for index in group), salt) for group in peers]
        for group, side in zip(peers, deal(lots, shares).tolist(), strict=True):
            yield from ((index, side) for index in group)


def _marked_for_cross_validation(
    examples: Sequence[Example], groups: Groups, names: Sequence[str], data: DataConfig
) -> list[Example]:
    """Marks one fold or one site of the training sets as the test, and nothing else in them."""
    dealt = {index for index, example in enumerate(examples) if example.dataset in data.train}
    _check_cross_validation([examples[index] for index in dealt], data)
    if data.folds:
        peers = [members for group in groups if (members := sorted(dealt.intersection(group)))]
        folds = _deal_by_grade(examples, peers, names, [1] * data.folds, f"fold {data.split_seed}")
        tested = {index for index, fold in folds if fold == data.fold}
        if not tested:
            raise UserError(f"Fold {data.fold} is empty. Add patients, or use fewer folds.")
    else:
        tested = {index for index in dealt if examples[index].site_name == data.held_out_site}
    return [
        dataclasses.replace(example, split=TEST if index in tested else "")
        if index in dealt
        else example
        for index, example in enumerate(examples)
    ]


def _check_cross_validation(training: Sequence[Example], data: DataConfig) -> None:
    if (data.folds and data.held_out_site) or data.split_file:
        raise UserError(
            "Each of `config.data.folds`, `config.data.held_out_site` and `config.data.split_file` "
            "says which images are the test. Set only one."
        )
    if data.folds and not (data.folds > 1 and data.fold < data.folds):
        raise UserError(
            f"`config.data.folds` is {data.folds} and `config.data.fold` is {data.fold}. There "
            "must be at least two folds, and they are counted from 0."
        )
    sites = sorted({example.site_name for example in training})
    if data.held_out_site and (data.held_out_site not in sites or len(sites) < 2):
        raise UserError(
            f"`config.data.held_out_site` is {data.held_out_site!r}. It must be one of two or more "
            f"training sites, and this run has {', '.join(sites)}."
        )
    for example in training:
        if example.split not in ("", TRAIN) and example.dataset not in KNOWN_SETS:
            raise UserError(
                f"{example.dataset} puts {example.image} in the {example.split} split, but "
                "cross-validation would train on it. Remove the held-out images from the set, or "
                "remove its split column or split folders."
            )


def _too_small(name: str, count: int, split: str) -> UserError:
    return UserError(
        f"{name} is too small to split: its {count:,} images leave none for {split}, since each "
        "split must keep the mix of grades, and a patient's images and any copies must stay "
        f"together. Add images, change the shares, or name another set for {split}."
    )
