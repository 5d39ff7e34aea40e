"""The exceptions whose message is meant for the user."""


class CglError(Exception):
    """A job failed for a reason that the message names. Exit status 1."""


class UsageError(CglError, ValueError):
    """An argument or option is invalid. Exit status 2."""


class NonFiniteError(CglError):
    """Training has diverged."""


class ImageError(CglError):
    """One photo cannot be used. In a batch job it becomes an error row."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.reason = reason
        self.message = message

    def __str__(self) -> str:
        return self.message
