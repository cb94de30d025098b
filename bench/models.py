"""The real models of the benchmark and the full tests. Run it to fetch the suite."""

from families import classical, decoders, encoders, published, quantised, recurrent, varied, vision
from sources import export

FAMILIES = vision, encoders, quantised, decoders, recurrent, classical
SUITE = {name: model for family in FAMILIES for name, model in family.SUITE.items()}
HELD_OUT = {name: model for family in FAMILIES for name, model in family.HELD_OUT.items()}
FURTHER = published.FURTHER | varied.FURTHER | classical.FURTHER
MODELS = SUITE | HELD_OUT | FURTHER

if __name__ == "__main__":
    export(model.fetch for model in SUITE.values())
    for name, model in SUITE.items():
        print(name, model.fetch())
