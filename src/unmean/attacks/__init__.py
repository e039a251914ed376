"""Attacks: functions from a transcript, and nothing else, to findings."""

from unmean.attacks.dispatch import METHODS, TIME_LIMIT, recover

__all__ = ["METHODS", "TIME_LIMIT", "recover"]
