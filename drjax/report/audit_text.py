"""What `audit` says in words, and `predict` of a dirty camera."""

from collections.abc import Sequence

from drjax.fundus.dirt import Dirt


def dirt_advisory(groups: Sequence[Dirt], checked: int) -> str:
    """One piece of advice for `predict`'s summary, or "" if the camera seems clean."""
    if not groups:
        return ""
    return (
        f"THE CAMERA SEEMS DIRTY: {sum(len(dirt.photographs) for dirt in groups):,} of the "
        f"{checked:,} photographs checked have dark spots in the same places, which can pass for "
        "lesions and cause false referrals. `drjax audit FOLDER` lists them, and can draw the dirt."
    )
