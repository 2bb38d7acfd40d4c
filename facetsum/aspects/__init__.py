"""Aspects and their seed words."""
