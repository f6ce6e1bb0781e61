"""The errors that a user can mend. The command line prints them without a traceback."""


class AblError(Exception):
    """Something is wrong with the input or the installation; the message says what."""


class RuleError(AblError):
    """A rule file cannot be used. The message starts with the file and, if known, the line."""


class TooLarge(RuleError):
    """The rules have more explanations than the stated limit."""


class ApproximationWarning(UserWarning):
    """The sums over explanations will not be exact; the message says why."""


class DataError(AblError):
    """Examples cannot be read, or do not fit the rules."""


class DataWarning(UserWarning):
    """Examples were read, but in a way that the user should know of."""
