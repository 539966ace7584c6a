"""Whether a photograph has a grade, and if not, why."""

import enum


class Status(enum.StrEnum):
    """A value of the `status` column. Its `advice` says what it means and what to do."""

    advice: str

    def __new__(cls, value: str, advice: str = "") -> "Status":
        status = str.__new__(cls, value)
        status._value_, status.advice = value, advice
        return status

    OK = "ok", "The photograph was graded."
    MISSING = "missing", "There is no such file."
    UNREADABLE = "unreadable", "The file is damaged or is no image. Export it again."
    TRUNCATED = "truncated", "The file is cut short. Copy it again."
    TOO_LARGE = "too_large", "The file is too large. Save a smaller copy."
    TOO_SMALL = "too_small", "The picture has too few pixels. Use the original."
    MULTIPLE_FRAMES = "multiple_frames", "The file holds several frames. Export each on its own."
    MULTIPLE_FIELDS = "multiple_fields", "The picture shows several fields. Save each on its own."
    ARCHIVE = "archive", "The file is an archive. Unpack it, and name the folder."
    TOO_DARK = "too_dark", "The photograph is too dark. Take it again with more light."
    OVEREXPOSED = "overexposed", "The photograph is overexposed. Take it again with less light."
    NOT_COLOUR = "not_colour", "The photograph is grey, or lacks a colour. Use a full-colour one."
    CUT_SHORT = "cut_short", "Part of the field is missing. Use the whole photograph."
    NOT_FUNDUS = "not_fundus", "The picture does not look like a fundus photograph."
    BLURRED = "blurred", "The photograph is out of focus. Take it again."
    HAZY = "hazy", "The view is hazy. Clean the lens and take it again. If it stays hazy, refer."
    SHADOWED = "shadowed", "A shadow hides the retina. Let the pupil widen, centre it, and retake."
    GLARE = "glare", "Glare hides the retina. Clean the lens, check the distance, and retake."
    NOISY = "noisy", "The photograph is grainy. Take it again with more light and less gain."
    NO_GRADE = "no grade", "The table gives this row no grade."
    NOT_PHOTOGRAPHED = "not photographed", "This eye has no photograph."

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
