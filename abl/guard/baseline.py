"""The model of the data alone: trees for a table, and a network where there are images."""

from dataclasses import asdict, dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from abl.data.examples import Examples
from abl.guard.features import class_numbers, features
from abl.guard.network import FEATURES, EndToEnd
from abl.guard.trees import Trees
from abl.kb.rules import Rules
from abl.networks import Architecture
from abl.perception.encoder import Perception
from abl.perception.eyes import Eyes
from abl.predictions import Predictions


@dataclass(frozen=True)
class Baseline:
    rules: Rules
    """Only its symbols are used."""
    eyes: Eyes
    classes: list[str]
    model: Trees | EndToEnd

    def predict(self, examples: Examples) -> Predictions:
        table = features(self.rules, examples, self.eyes.perceived)
        if isinstance(self.model, Trees):
            probabilities = self.model.probabilities(table)
        else:
            slots = examples.slots[:, self.eyes.perceived]
            self.model.attend(table, slots, class_numbers(examples, self.classes))
            probabilities = self.model.probabilities(
                self.eyes.feed(examples), np.arange(len(table))
            )
        return Predictions(self.classes, csr_array(probabilities * (probabilities > 1e-6)))

    def tensors(self) -> dict[str, Tensor]:
        if isinstance(self.model, Trees):
            return {name: torch.tensor(array) for name, array in asdict(self.model).items()}
        return self.model.state_dict()


def end_to_end(
    rules: Rules, eyes: Eyes, architecture: Architecture, columns: int, classes: int
) -> EndToEnd:
    """An untrained network baseline."""
    assert eyes.format
    architecture = architecture.stand_in or architecture
    perception = Perception(rules, eyes.perceived, architecture, eyes.format.channels, FEATURES)
    return EndToEnd(perception, len(eyes.perceived), columns, classes).to(eyes.device)
