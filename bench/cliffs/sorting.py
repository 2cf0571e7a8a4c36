from bench.cliffs.cliff import Cliff

CLIFFS: list[Cliff] = []
