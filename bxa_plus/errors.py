"""The errors that users are meant to read."""


class InputError(ValueError):
    """Input that cannot give a right answer. The message names the input, the cause and the cure."""


class MissingModelError(InputError):
    """A loaded result is asked for something that needs a model which its file could not hold."""
