"""Transcripts from real systems."""
