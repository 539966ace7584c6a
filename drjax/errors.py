"""The one error that commands show without a traceback."""


class UserError(Exception):
    """Something the user can mend. The message names the cause and the way out.

    A message names a setting in backticks, as in `batch_size`, `label_column=HEADER` or
    `config.epochs=3`. The command line shows those that it takes as flags.
    """
