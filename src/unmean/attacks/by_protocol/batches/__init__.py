"""Fresh samples. No one says who is in a batch, so rounds cannot be subtracted. But a cluster of
one is a row, and a small one less some known rows is too, once other lines bear it out or the odds
leave little doubt."""
