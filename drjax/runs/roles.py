"""What a held-out set is to a model: its role, site by site, and whether its patients leak."""

import numpy as np

from drjax.data.examples import TRAIN, VALIDATION
from drjax.data.images import Images
from drjax.data.sets.opening import is_own
from drjax.inference.saved_model import ImageSet, SavedModel
from drjax.scoring.run_metrics import PatientLeak, Role


def site_roles(images: Images, model: SavedModel) -> dict[str, Role]:
    """A site is external unless the model has met its name, its images or its patients."""
    sites = np.array([example.site_name for example in images.examples])
    validated_on = model.tuned_on.holds(ImageSet.of(images.crops))
    met = {site.casefold() for site in model.origin["sites"]}
    roles = {}
    for site in np.unique(sites).tolist():
        members = images.select(np.flatnonzero(sites == site))
        # One calibrates a model for one's own site, so one's next table is likely from there too.
        ours = model.origin.get("unnamed_site") and names_no_site(members)
        if validated_on[sites == site].any():
            roles[site] = Role.VALIDATION
        elif site.casefold() in met or any(members.leaks) or ours:
            roles[site] = Role.INTERNAL
        else:
            roles[site] = Role.EXTERNAL
    return roles


def names_no_site(images: Images) -> bool:
    """Whether these are a user's own images, without a column that says where they were taken."""
    return any(is_own(example.dataset) and not example.site for example in images.examples)


def patient_leak(held_out: Images, run: Images | None) -> PatientLeak:
    """`run` is all of a run's images. An evaluation has none, as a model keeps no patients."""
    if any(held_out.leaks):  # a copy of a photograph is of the same patient too
        return PatientLeak.FOUND
    if run is None:
        return PatientLeak.UNKNOWN
    # A public set's patients are its own, but a user's tables may share theirs.
    sets = {"" if is_own(e.dataset) else e.dataset for e in held_out.examples}
    shaping = (
        example
        for example, split in zip(run.examples, run.splits, strict=True)
        if split in (TRAIN, VALIDATION)
        and ("" if is_own(example.dataset) else example.dataset) in sets
    )
    known = all(example.patient for example in (*held_out.examples, *shaping))
    return PatientLeak.NONE if known else PatientLeak.UNKNOWN
