"""The hidden subset sum problem: given h = A x mod Q with A binary, find A and x.

>>> instance = random_instance(n=10, m=60, seed=1)
>>> sorted(nguyen_stern(instance.problem).values) == sorted(instance.values)
True
"""

from unmean.hssp.instances import (
    Instance,
    Problem,
    decode,
    encode,
    kmeans_instance,
    modulus_for,
    random_instance,
)
from unmean.hssp.multivariate import multivariate
from unmean.hssp.nguyen_stern import nguyen_stern
from unmean.hssp.proposition import least_samples, triple_probability
from unmean.hssp.solution import Solution
from unmean.hssp.statistical import statistical

__all__ = [
    "Instance",
    "Problem",
    "Solution",
    "decode",
    "encode",
    "kmeans_instance",
    "least_samples",
    "modulus_for",
    "multivariate",
    "nguyen_stern",
    "random_instance",
    "statistical",
    "triple_probability",
]
