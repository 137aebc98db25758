class UserError(Exception):
    """A mistake that the user can put right. The command line shows its message with no traceback."""
