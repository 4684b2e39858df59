class TracekitError(Exception):
    """Wrong use or bad input. The message names the place, the cause and the mend."""
