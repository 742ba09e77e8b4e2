"""The two kinds of error that paraph raises on purpose, split by whose fault it was."""


class ParaphError(Exception):
    """Something failed. `code` is stable; the message names the cause and the remedy."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class InputError(ParaphError):
    """What the caller supplied cannot be used: a file, an option, a signature."""
