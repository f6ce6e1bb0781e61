"""A trained model: an encoder, rules with weights and verdicts, and the guard's mixture."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from abl.data.examples import Examples
from abl.data.frames import Frame
from abl.data.tables import as_examples
from abl.data.texts import with_phrases
from abl.evaluation import WRITTEN, Scores, summary
from abl.explanation import Explanation, explain
from abl.guard.members import TableMembers
from abl.guard.mixture import MIXTURE, RULES, Mixture
from abl.inference.choice import engine_for
from abl.inference.leniency import Leniency
from abl.kb.edits import Edit
from abl.kb.errors import AblError, DataError
from abl.kb.files import write_atomically
from abl.kb.findings import Conflict, Finding, refine
from abl.kb.parameters import Parameters
from abl.kb.rules import Rules
from abl.perception.data_only import DataOnlyNetwork
from abl.perception.encoder import Encoder
from abl.predictions import Predictions
from abl.repair.repairer import Repair
from abl.repair.review import tallied
from abl.report.notebook import rule_table
from abl.report.page import page
from abl.report.samples import samples
from abl.rules.findings import Report
from abl.rules.gaps import column_priors
from abl.rules.grounding import Grounding, observed_values
from abl.rules.model import RuleModel
from abl.rules.plain import PlainProgram
from abl.runs.drafts import drafting
from abl.runs.folder import FORMAT, ORIGINAL, Run
from abl.runs.storage import Saved, read_run, write_run
from abl.settings import Settings
from abl.targets import Target
from abl.tensorfile import within

NETWORK = "network"
"""The member that reads the same inputs as the encoder, without the rules."""
MARGIN = 0.01
"""The most accuracy that the rules may trail the data by, if they are to predict alone."""


@dataclass(frozen=True, repr=False)
class Model:
    """`abl.fit` and `abl.load` make one, for every kind of input, label and method."""

    settings: Settings
    encoder: Encoder | None
    rule_model: RuleModel
    report: Report
    votes: dict[int, int]
    """Of the plain export's target clauses, by their numbers."""
    mixture: Mixture
    members: TableMembers | DataOnlyNetwork | None
    """Those of the mixture, besides the rules."""
    vocabulary: list[str]
    """What these members predict."""
    facts: dict[str, Any]
    """About the training, as result.json gives them."""
    history: dict[str, list[dict[str, Any]]]
    cross_validated: Scores | None = None
    """From `abl.cross_validate`: the scores of models that were trained as this one was."""
    repair: Repair | None = None
    """The user's own file and the edits to it, if the rules were repaired."""

    @classmethod
    def of_rules(cls, rules: Rules) -> "Model":
        """A rule file as it stands, for examples whose symbols are all observed."""
        model, report = RuleModel.as_written(rules), Report.unheard(rules)
        return cls(Settings(), None, model, report, {}, Mixture(), None, [], {}, {})

    @property
    def rules(self) -> Rules:
        return self.rule_model.rules

    @property
    def findings(self) -> list[Finding]:
        """The weight, verdict and evidence of each weighted rule, in the file's order."""
        return self.report.findings

    @property
    def edits(self) -> list[Edit]:
        return self.repair.edits if self.repair else []

    @property
    def rules_share(self) -> float:
        """How much of a prediction the rules make by themselves."""
        return self.mixture.shares[MIXTURE].get(RULES, 0.0)

    @property
    def perceived(self) -> list[int]:
        return self.encoder.perceived if self.encoder else []

    @property
    def columns(self) -> dict[str, str]:
        """What its training table called the `target` and the `group`, if not just that."""
        return dict(self.facts.get("columns", {}))

    def __repr__(self) -> str:
        kept = sum(finding.verdict == "keep" for finding in self.findings)
        return f"<abl.Model of {self.rules.path}: {kept} of {len(self.findings)} rules kept>"

    def _repr_html_(self) -> str:
        """What a notebook shows."""
        return rule_table(self.rules, self.findings, self.edits)

    def predict(self, examples: Examples | Frame) -> Predictions:
        examples = self._examples(examples, need_target=False)
        if (wide := self._widened(examples)) is not self:
            return wide.predict(examples)
        return self._predictions(self._ground(examples), [MIXTURE])[MIXTURE]

    def by_source(self, examples: Examples) -> dict[str, Predictions]:
        """The predictions of each source that `evaluate` scores."""
        wide = self._widened(examples := self._examples(examples), vetted=False)
        return wide._by_source(wide._ground(examples))

    def evaluate(self, examples: Examples | Frame) -> Scores:
        """Score the examples that have a target, and the symbols whose true reading is given."""
        examples = self._examples(examples)
        if (wide := self._widened(examples, vetted=False)) is not self:
            scores = wide.evaluate(examples)
            if self._stands_alone:
                return scores
            alone = {source: own for source, own in scores.scores.items() if source != MIXTURE}
            return replace(scores, accuracy=None, log_loss=None, scores=alone)
        target, perceived = Target.of(self.rules), self.perceived
        examples, log_p = target.taught(examples.with_absences(self.rules)), self._read(examples)
        truth, labelled, symbols = examples.values[:, perceived], examples.labelled, None
        known = (examples.slots[:, perceived] >= 0) & ~np.isnan(truth)
        if log_p is not None and known.any():
            symbols = float((log_p.argmax(-1).cpu().numpy() == truth)[known].mean())
        if not len(labelled):
            return Scores(symbol_accuracy=symbols)

        examples, log_p = examples.take(labelled), None if log_p is None else log_p[labelled]
        grounding = self.rule_model.ground(examples, perceived, log_p)
        predictions = self._by_source(grounding)
        program = PlainProgram(
            self.rules, [f.ruling.stays(plain=True) for f in self.findings], self.votes
        )
        plain = program.accuracy(grounding, self.rule_model.parameters)
        return Scores.of(
            target, predictions, examples, symbol_accuracy=symbols, plain_accuracy=plain
        )

    def mistakes(self, examples: Examples | Frame) -> Examples:
        """The examples whose target is not the prediction."""
        examples = self._examples(examples)
        wrong = np.flatnonzero(~self.predict(examples).right(examples.targets))
        return examples.take(np.intersect1d(wrong, examples.labelled))

    def explain(self, examples: Examples | Frame) -> list[Explanation]:
        """For each example: the symbols read, the rules that fired, and what would have to be
        read otherwise for its target to follow."""
        examples = self._examples(examples, need_target=False)
        if (wide := self._widened(examples)) is not self:
            return wide.explain(examples)
        grounding = self._ground(examples)
        predictions = self._predictions(grounding, [MIXTURE])[MIXTURE]
        written = replace(self.rule_model, weights=[1.0] * len(self.findings))
        grounding = written.ground(
            grounding.examples, self.perceived, grounding.log_p, like=grounding
        )
        return explain(grounding, self.findings, predictions)

    def export(
        self, path: str | os.PathLike[str], threshold: float | None = None, *, plain: bool = False
    ) -> None:
        """Write the rule file without its dropped rules, or with a `threshold` without those that
        weigh less. With `plain`, for bare `swipl`."""
        parameters = self.rule_model.parameters
        content = refine(self.rules, self.findings, parameters, self.votes, threshold, plain=plain)
        write_atomically(Path(path), content)

    def save(
        self,
        folder: str | os.PathLike[str],
        test: Examples | Frame | None = None,
        *,
        overwrite: bool = False,
    ) -> None:
        """Write a run folder, with the scores on `test` if it is given."""
        with drafting(Path(folder), overwrite=overwrite) as draft:
            self.write(draft.folder, None if test is None else self._examples(test))

    def write(self, folder: Path, test: Examples | None) -> dict[str, Any]:
        """Fill a folder that is already claimed. Returns what it wrote to result.json."""
        test, edits = test and self._examples(test), self.edits
        if test and edits and self._widened(test, vetted=False) is self:
            edits = tallied("test", edits, self.rules, self.findings, test, self._read(test))
        scores = self.evaluate(test) if test else self.cross_validated or Scores()
        parameters = self.rule_model.parameters
        default = parameters.fallback_rates.get(self.rules.default or "", 1.0)
        result = {
            "format": FORMAT,
            "version": version("safe-abl"),
            "rule_file": self.rules.path.name,
            "summary": summary(scores, self.mixture),
            **asdict(scores),
            "rules_share": self.rules_share,
            "mixture": asdict(self.mixture),
            **self.facts,
            "examples": {**self.facts["examples"], "test": len(test) if test else 0},
            "settings": asdict(self.settings),
            **asdict(parameters),
            "leak": round(1 - default, 12),
            "votes": self.votes,
            "repairable": not self.rules.parts,
            "repair": self.repair
            and {"finished": self.repair.finished, "edits": [edit.to_json() for edit in edits]},
            **self.report.to_json(),
        }
        description: dict[str, Any] = {"vocabulary": self.vocabulary, "facts": list(self.facts)}
        tensors: dict[str, Tensor] = {}
        for name, part in (("encoder", self.encoder), (NETWORK, self.members)):
            if isinstance(part, TableMembers):
                tensors |= {f"table.{key}": torch.tensor(a) for key, a in part.stored().items()}
            elif part:
                description[name] = part.describe()
                tensors |= {f"{name}.{key}": tensor for key, tensor in part.state_dict().items()}
        shown = []
        if test:
            wide = self._widened(test, vetted=False)
            shown = samples(self.rules, test, scores.accuracy, wide.mistakes, wide.explain)
        html = page(self.rules, result, self.findings, self.history, shown, bool(self.encoder))
        if self.repair:
            write_atomically(folder / ORIGINAL, self.repair.original.source)
        write_run(folder, self.rules, Saved(result, description, tensors, self.history), html)
        return result

    def _examples(self, given: Examples | Frame, *, need_target: bool = True) -> Examples:
        target = self.columns.get("target")
        examples = as_examples(given, self.rules, target=target, need_target=need_target)
        return with_phrases(examples, self.rules) if self.edits else examples

    def _by_source(self, grounding: Grounding) -> dict[str, Predictions]:
        written, examples = RuleModel.as_written(self.rules), grounding.examples
        if self.repair and self.edits:
            written = RuleModel.as_written(self.repair.original)
            examples = with_phrases(examples, written.rules)
        like = None if self.edits else grounding
        own = written.ground(examples, self.perceived, grounding.log_p, like)
        predictions = {WRITTEN: Target.of(self.rules).decode(written.predict(own), 0.5)}
        return predictions | self._predictions(grounding, list(self.mixture.shares))

    def _read(self, examples: Examples) -> Tensor | None:
        if not len(examples):
            raise DataError("there are no examples")
        if not self.encoder:
            return None
        log_p = self.encoder.read(examples := examples.with_absences(self.rules))
        if not self.facts.get("leniency"):
            return log_p
        table = (self.rules, examples, self.perceived)
        engine = engine_for(self.rules, table[2], observed_values(*table), column_priors(*table))
        leniency, rows = Leniency(**self.facts["leniency"]), np.arange(len(examples))
        return leniency.applied(engine.to(log_p.device), log_p, rows)

    def _ground(self, examples: Examples) -> Grounding:
        return self.rule_model.ground(
            examples.with_absences(self.rules), self.perceived, self._read(examples)
        )

    def _predictions(self, grounding: Grounding, sources: Sequence[str]) -> dict[str, Predictions]:
        target, examples, names = (
            Target.of(self.rules),
            grounding.examples,
            self.mixture.members(*sources),
        )
        raw = {RULES: self.rule_model.predict(grounding)} if RULES in names else {}
        if isinstance(self.members, TableMembers):
            weights, space = np.array(self.rule_model.weights, float), self.rule_model.space()
            others = [name for name in names if name != RULES]
            answers = self.members.answers(
                self.rules, examples, others, lambda: grounding.votes(weights, *space)
            )
            raw |= {name: target.raw(self.vocabulary, own) for name, own in answers.items()}
        elif self.members and NETWORK in names:
            raw[NETWORK] = Predictions.of(self.vocabulary, self.members.probabilities(examples))
        return {source: self.mixture.predict(source, target, raw) for source in sources}

    @property
    def _stands_alone(self) -> bool:
        """Whether the rules by themselves did about as well as the data alone, or better."""
        seen = self.facts.get("validation", {})
        behind = seen.get("rules_accuracy", 1) < seen.get("baseline_accuracy", 0) - MARGIN
        return self.rules_share == 1 or (self.rules_share > 0 and not behind)

    def _widened(self, examples: Examples, *, vetted: bool = True) -> "Model":
        """For inputs that are longer than those in training. The data alone has no place for the
        new symbols, so the rules then predict alone. If `vetted`, they must be fit to."""
        if not self.encoder or (wide := self.encoder.widened(examples)) is self.encoder:
            return self
        if vetted and not self._stands_alone:
            name = self.rules.symbols[min({*wide.perceived} - {*self.perceived})].name
            raise DataError(
                f"{name} had no images in training, so only the rules could read it, and they did "
                "worse than the data alone; train on examples of this length"
            )
        return replace(self, encoder=wide, mixture=Mixture(), members=None)


def load(folder: str | os.PathLike[str], *, device: str = "auto", trust: bool = False) -> Model:
    """Open a run folder. Without `trust`, its rules stay in the sandbox and no code that it names
    is imported."""
    run = Run(folder, trust=trust)
    try:
        return _restored(run, read_run(run), device, trust)
    except (LookupError, TypeError, RuntimeError) as error:
        if "CUDA" in (fault := str(error).partition("\n")[0]):
            raise AblError(f"the GPU failed ({fault}); try --device cpu") from None
        raise AblError(
            f"{run.folder} is damaged: its files do not fit together ({error})"
        ) from None


def _restored(run: Run, saved: Saved, device: str, trust: bool) -> Model:
    rules, (result, description, tensors, history) = run.rules, saved
    settings = Settings(**result["settings"])
    encoder, network = None, None
    if own := description.get("encoder"):
        encoder = Encoder.restored(rules, own, within(tensors, "encoder."), device, trust)
    if own := description.get(NETWORK):
        network = DataOnlyNetwork.restored(
            rules, own, within(tensors, f"{NETWORK}."), device, trust
        )
    table = {name: tensor.numpy() for name, tensor in within(tensors, "table.").items()}
    if repair := result.get("repair"):
        edits = [Edit.from_json(entry) for entry in repair["edits"]]
        repair = Repair(Rules(run.folder / ORIGINAL, trust=trust), rules, edits, repair["finished"])
    weights = [finding.sway for finding in run.findings]
    conflicts = [Conflict(*map(tuple, entry.values())) for entry in result["conflicts"]]
    return Model(
        settings=settings,
        encoder=encoder,
        rule_model=RuleModel(rules, weights, Parameters.from_json(result)),
        report=Report(run.findings, conflicts, result["unexplained"], result["impossible"]),
        votes=run.votes,
        mixture=Mixture(**result["mixture"]),
        members=TableMembers.restored(table) if table else network,
        vocabulary=description["vocabulary"],
        facts={name: result[name] for name in description["facts"]},
        history=history,
        repair=repair,
    )
