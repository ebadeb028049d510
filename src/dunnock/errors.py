"""Errors whose message is meant for the user; the command line prints them without a traceback."""


class DunnockError(Exception):
    """Base of every error that Dunnock raises about its input."""


class UsageError(DunnockError, ValueError):
    """An option or argument that cannot be right."""


class AudioError(DunnockError):
    """A recording that cannot be analysed."""


class LabelError(DunnockError):
    """Labels that cannot be read, or cannot be trained on."""


class ModelError(DunnockError):
    """A model file that is damaged, foreign or too new."""


class MissingExtra(UsageError):
    """Something that must be installed or downloaded first; the message says how."""
