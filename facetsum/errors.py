"""Errors that a user can act on. The command line prints their message alone, with no traceback."""


class FacetsumError(Exception):
    """Base of every error that facetsum raises on purpose."""


class InputError(FacetsumError):
    """A file, column, aspect, entity or query cannot be used."""


class SettingsError(FacetsumError):
    """A setting is unknown or out of range."""


class WorkspaceError(FacetsumError):
    """The workspace lacks what a command needs, or cannot be read by this release."""


class DamagedArtifactError(WorkspaceError):
    """A stored file is missing, or does not match its manifest."""


class StorageError(FacetsumError):
    """The disk is full, S3 cannot be reached, or a deletion failed. Committed artifacts are kept."""


class ModelError(FacetsumError):
    """A model cannot be loaded or trained."""
