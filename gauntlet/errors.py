"""The errors that Gauntlet raises on purpose. Each message names the cause and the mend."""


class GauntletError(Exception):
    """Gauntlet could not do what was asked."""


class InputError(GauntletError):
    """A plan, a config, a URL or an argument is wrong. Nothing was sent."""


class DatabaseError(GauntletError):
    """The service's database cannot be reached or used."""


class StoreError(GauntletError):
    """The store cannot be read or written."""
