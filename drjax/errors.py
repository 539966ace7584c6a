"""The one error that commands show without a traceback."""


class UserError(Exception):
    """A problem that the user can fix. The message says what is wrong and what to do about it.

    A message names a setting in backticks, as in `batch_size`, `label_column=HEADER` or
    `config.epochs=3`. On the command line, a setting that the command takes is shown as its flag.
    """
