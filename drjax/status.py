"""Whether a photograph has a grade, and if not, why."""

import enum


class Status(enum.StrEnum):
    """A value of the `status` column, which says whether a photograph has a grade, and why not.

    Each status is a string. Its `advice` is the sentence that summaries and the worklist show for
    it. docs/reference/statuses.md lists them all.
    """

    advice: str

    def __new__(cls, value: str, advice: str = "") -> "Status":
        status = str.__new__(cls, value)
        status._value_, status.advice = value, advice
        return status

    OK = "ok", "The photograph was graded."
    """The photograph has a grade."""
    MISSING = "missing", "There is no such file."
    """A path or a table names a file that does not exist."""
    UNREADABLE = "unreadable", "The file is damaged or is not an image. Export it again."
    """The file is damaged, you have no permission to read it, or it is in a form that drjax does
    not read."""
    TRUNCATED = "truncated", "The file is incomplete. Copy it again."
    """The file ends before the picture does."""
    TOO_LARGE = "too_large", "The file is too large. Save a smaller copy."
    """The image has more than 100 megapixels, or the file is larger than 500 MB."""
    TOO_SMALL = "too_small", "The picture has too few pixels. Use the original."
    """One side is shorter than 200 px. A model whose views are smaller than 224 px needs only
    128 px, or the size of its largest view if that is less."""
    MULTIPLE_FRAMES = "multiple_frames", "The file holds several frames. Export each on its own."
    """The file holds several pictures, such as DICOM frames, TIFF pages, an animation or a
    stereo pair. A thumbnail, a preview or a level of a pyramid does not count."""
    MULTIPLE_FIELDS = "multiple_fields", "The picture shows several fields. Save each on its own."
    """One picture shows several fields of view, such as both eyes side by side or a page of a
    report."""
    ARCHIVE = "archive", "The file is an archive. Unpack it, and name the folder."
    """The file is a zip file or another kind of archive."""
    TOO_DARK = "too_dark", "The photograph is too dark. Take it again with more light."
    """There is too little light to see the retina."""
    OVEREXPOSED = "overexposed", "The photograph is overexposed. Take it again with less light."
    """There is so much light that the retina is washed out."""
    NOT_COLOUR = "not_colour", "The photograph is grey, or lacks a colour. Use a full-colour one."
    """The picture is greyscale, as an angiogram or an OCT scan is, or one of its three colours
    is empty."""
    CUT_SHORT = "cut_short", "Part of the field is missing. Use the whole photograph."
    """Much of the field is out of the frame or blank, or the picture is a zoom on one part of
    it."""
    NOT_FUNDUS = "not_fundus", "The picture does not look like a fundus photograph."
    """The picture shows something else, such as the outside of an eye. An array whose channels
    are in BGR order gets this status too."""
    BLURRED = "blurred", "The photograph is out of focus. Take it again."
    """The photograph is out of focus, or was enlarged from a small copy."""
    HAZY = "hazy", "The view is hazy. Clean the lens and take it again. If it stays hazy, refer."
    """Haze hides the retina. Haze that stays after the lens is cleaned is in the eye, as with a
    cataract."""
    SHADOWED = "shadowed", "A shadow hides the retina. Let the pupil widen, centre it, and retake."
    """A shadow hides the macula or much of the field."""
    GLARE = "glare", "Glare hides the retina. Clean the lens, check the distance, and retake."
    """Reflections hide the retina."""
    NOISY = "noisy", "The photograph is grainy. Take it again with more light and less gain."
    """The photograph is so grainy that small lesions are hidden."""
    NO_GRADE = "no grade", "The table gives this row no grade."
    """In a table that is scored, the row has neither a grade nor a status that says why."""
    NOT_PHOTOGRAPHED = "not photographed", "This eye has no photograph."
    """In the table of patients, this eye has no row. That alone does not refer the patient."""

    @property
    def unread(self) -> bool:
        """Whether the file could not be read, which says nothing of the photograph's quality."""
        return self in (
            Status.MISSING,
            Status.UNREADABLE,
            Status.TRUNCATED,
            Status.TOO_LARGE,
            Status.MULTIPLE_FRAMES,
            Status.MULTIPLE_FIELDS,
            Status.ARCHIVE,
        )
