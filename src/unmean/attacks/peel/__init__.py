"""Peeling: find a combination of rows that holds one record, take the record out, and repeat."""

from unmean.attacks.peel.grading import peel

__all__ = ["peel"]
