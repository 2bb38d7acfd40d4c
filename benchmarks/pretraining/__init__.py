"""Rebuild the shipped clause model. facetsum/judgement/weights/README.md describes the steps."""
