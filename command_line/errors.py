"""The one exception that commands show as a plain message."""


class UserError(ValueError):
    """A mistake in the user's input or settings. The message names the cause and the place."""
