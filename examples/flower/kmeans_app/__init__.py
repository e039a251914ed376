"""Federated k-means as a Flower app."""
