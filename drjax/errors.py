"""The one error that commands show without a traceback."""


class UserError(Exception):
    """Something the user can mend. The message names the cause and the way out."""
