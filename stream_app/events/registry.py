"""A client for the Schema Registry."""


class RegistryUnavailable(Exception):
    """The registry gave no answer, so the records can be neither counted nor rejected yet."""
