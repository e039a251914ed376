"""What attacks report."""

from unmean.findings.model import MATCH_SHARE, Finding, Grade, GroupSum, Recovery, Term

__all__ = ["MATCH_SHARE", "Finding", "Grade", "GroupSum", "Recovery", "Term"]
