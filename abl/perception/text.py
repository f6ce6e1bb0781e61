"""Networks that read a text: linear heads on fixed features, or on a fine-tuned transformer."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from abl.data.phrases import HAN
from abl.kb.errors import AblError
from abl.perception.architectures import blaming, hushing, import_extra
from abl.perception.feature_cache import FeatureCache
from abl.progress import Progress, silent
from abl.tensors import constant

NGRAMS = "ngrams"
CHINESE, MULTILINGUAL = "google-bert/bert-base-chinese", "google-bert/bert-base-multilingual-cased"
BUCKETS = 4096
MOST_TOKENS = 256
BATCH_SIZE = 32


def default_text_model(texts: Sequence[str]) -> str:
    sample = "".join(texts[:1000])
    mostly_han = 2 * len(re.findall(f"[{HAN}]", sample)) > len(sample)
    return f"hf:{CHINESE if mostly_han else MULTILINGUAL}"


@dataclass(frozen=True)
class TextFeatures:
    """From texts to what a network takes: fixed features, or token numbers for fine-tuning."""

    name: str
    """`ngrams`, or `hf:` and the name or folder of a model that transformers can load."""
    fine_tune: bool = False
    whole: bool = True
    """Whether fixed features are the mean over all of a long text, read `MOST_TOKENS` at a time.
    Otherwise only its start is read, as it is in fine-tuning."""

    def __post_init__(self) -> None:
        if self.name != NGRAMS and not (self.name.startswith("hf:") or "/" in self.name):
            raise AblError(f"'{self.name}' cannot read text; choose {NGRAMS} or hf:NAME")
        if self.name == NGRAMS and self.fine_tune:
            raise AblError(f"{NGRAMS} has nothing to fine-tune; choose hf:NAME")

    @cached_property
    def width(self) -> int:
        """The number of features."""
        return BUCKETS if self.name == NGRAMS else int(self._load("AutoConfig").hidden_size)

    def inputs(
        self, texts: Sequence[str], device: torch.device, progress: Progress = silent
    ) -> NDArray[Any]:
        """[text, feature], or [text, token] with -1 for padding."""
        if self.name == NGRAMS:
            return _ngrams(texts)
        if self.fine_tune:
            return _tokens(self._load("AutoTokenizer"), texts, whole=False)[0].numpy()
        return self._features(texts, device, progress)

    def network(self) -> "Pooled":
        return Pooled(self._load("AutoModel", attn_implementation="eager").float())

    def _load(self, kind: str, **options: str) -> Any:
        transformers = import_extra("transformers", "hf")
        with blaming(self.name), hushing(transformers.logging):
            return getattr(transformers, kind).from_pretrained(
                self.name.removeprefix("hf:"), trust_remote_code=False, **options
            )

    def _features(
        self, texts: Sequence[str], device: torch.device, progress: Progress
    ) -> NDArray[np.float32]:
        """Each text is encoded once and kept on disk. Like lengths share a batch."""
        most = -1 if self.whole else MOST_TOKENS
        with closing(FeatureCache(self.name.removeprefix("hf:"), most)) as cache:
            if new := sorted((text for text in texts if cache.get(text) is None), key=len):
                tokenizer = self._load("AutoTokenizer")
                network = self.network().to(device, _fastest_type(device)).eval()
                for done in range(0, len(new), BATCH_SIZE):
                    progress("Encoding the texts", done, len(new), "")
                    batch = new[done : done + BATCH_SIZE]
                    with blaming(self.name), torch.inference_mode():
                        windows, owner = _tokens(tokenizer, batch, whole=self.whole)
                        parts = windows.to(device).split(BATCH_SIZE)
                        made = torch.cat([network(part) for part in parts]).cpu()
                    shares = (owner == torch.arange(len(batch))[:, None]) * (windows >= 0).sum(1)
                    cache.put(batch, (shares / shares.sum(1, True).clamp(min=1) @ made).numpy())
                progress("Encoding the texts", 1, 1, "")
            return np.array([cache.get(text) for text in texts], np.float32)


class Pooled(nn.Module):
    """A transformer's last layer, averaged over the tokens."""

    def __init__(self, transformer: Any) -> None:
        super().__init__()
        self.transformer, self.width = transformer, transformer.config.hidden_size

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens[:, (tokens >= 0).any(0)]
        real = tokens >= 0
        states: Tensor = self.transformer(tokens.clamp(min=0), attention_mask=real)[0].float()
        return (states * real[..., None]).sum(1) / real.sum(1, keepdim=True).clamp(min=1)


class TextNetwork(nn.Module):
    """Linear heads of these `widths`, on centred features or on an `encoder` that it owns.

    A head of two values is a logistic regression: its first logit is held at zero.
    """

    def __init__(self, features: int, widths: Sequence[int], encoder: Pooled | None) -> None:
        super().__init__()
        free = np.concatenate([np.arange(width) >= (width == 2) for width in widths])
        self.encoder = encoder
        self.centre = nn.Buffer(torch.zeros(features))
        self.scale = nn.Buffer(torch.tensor(features**0.5))
        self.head = nn.Linear(features, int(free.sum()))
        self.order = constant(free.cumsum() * free)

    def centre_on(self, variance: Tensor, mean: Tensor) -> None:
        """The features get a mean of zero and a total variance of one."""
        self.centre.copy_(mean)
        self.scale.copy_(variance.sum().sqrt().clamp(min=1e-6))

    def start_at(self, logits: Tensor) -> None:
        """Set the biases so that a typical text gets these logits, but for a shift of each head."""
        held = logits * (self.order == 0)
        self.head.bias.data.copy_((logits - held.roll(1))[self.order > 0])

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.encoder(inputs) if self.encoder else inputs
        logits = self.head((features - self.centre) / self.scale)
        return nn.functional.pad(logits, (1, 0)).index_select(1, self.order)


def _ngrams(texts: Sequence[str]) -> NDArray[np.float32]:
    from sklearn.feature_extraction.text import HashingVectorizer

    hashing = HashingVectorizer(
        analyzer="char", ngram_range=(1, 3), n_features=BUCKETS, binary=True, dtype=np.float32
    )
    return np.asarray(hashing.transform(texts).toarray())


def _tokens(tokenizer: Any, texts: Sequence[str], *, whole: bool) -> tuple[Tensor, Tensor]:
    """[window, token] with -1 for padding, and each window's text. Unless `whole`, a text has
    just its first window."""
    most = min(MOST_TOKENS, tokenizer.model_max_length)
    found = tokenizer(
        list(texts), truncation=True, max_length=most, return_overflowing_tokens=whole
    )
    rows = [torch.tensor(numbers, dtype=torch.int64) for numbers in found["input_ids"]]
    owner = found.get("overflow_to_sample_mapping", range(len(texts)))
    return nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1), torch.tensor(owner)


def _fastest_type(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return (
            torch.bfloat16
            if torch.cuda.is_bf16_supported(including_emulation=False)
            else torch.float32
        )
    supported = getattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", bool)
    return torch.bfloat16 if supported() else torch.float32
