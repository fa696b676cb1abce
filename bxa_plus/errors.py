"""The errors that users are meant to read."""


class InputError(ValueError):
    """Input that cannot give a right answer. The message names the input, the cause and the cure."""
