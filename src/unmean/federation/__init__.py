"""Federated Lloyd, and what each observer sees of it."""
