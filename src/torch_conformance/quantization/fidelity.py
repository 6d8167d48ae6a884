"""How much of the float32 model's answers a narrow file keeps, gathered one call at a time."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from torch_conformance.contracts.flattening import Path, path_name
from torch_conformance.core.comparison_record import Fidelity
from torch_conformance.quantization.noise import decibels
from torch_conformance.tensors.comparison.call import Call
from torch_conformance.tensors.comparison.detections import in_order_of
from torch_conformance.tensors.comparison.outputs import tensors_by_path
from torch_conformance.tensors.comparison.summary import holds_class_scores

#: Fewer values than this have no spread to speak of, and are measured by their size.
ENOUGH_VALUES = 8
#: A logit this far below zero is a mask, and would drown every error.
MASKED = -1e8
#: The error that a NaN or an infinity counts as, in units of the value that it replaces.
RUINED = 1e6


@dataclass
class _Sums:
    """Over the values of one output, for each index along one of its axes."""

    #: The rows are the count, the values, their squares, the squared errors and the zeros.
    totals: torch.Tensor

    @property
    def count(self) -> torch.Tensor:
        return self.totals[0].clamp(min=1)

    @property
    def noise(self) -> torch.Tensor:
        return self.totals[3] / self.count

    @property
    def power(self) -> torch.Tensor:
        return self.totals[2] / self.count

    @property
    def variance(self) -> torch.Tensor:
        """A constant, or a handful of values, has its mean square instead."""
        variance = self.power - (self.totals[1] / self.count).square()
        usable = (self.count >= ENOUGH_VALUES) & (variance > 1e-12 * self.power)
        return variance.where(usable, self.power)

    def worst_channel(self) -> tuple[float, int] | None:
        """The highest ratio of noise to variance that chance does not explain, and where it is."""
        variance, count = self.variance, self.count
        if len(count) < 2 or not (variance > 0).any():
            return None
        # A channel that is mostly zero, as after a ReLU, shows nothing of its own scale.
        silent = self.totals[4] > count / 2
        # Nor does a value or two, where there are enough channels for some to be small by chance.
        silent |= (count - self.totals[4] < ENOUGH_VALUES) & (len(count) > 2 * ENOUGH_VALUES)
        variance = variance.where(~silent, variance.clamp(min=variance[variance > 0].median()))
        # Both variances are estimates, so the worst of many channels always looks worse than it is.
        chance = (8 * math.log(len(count)) / count).sqrt().exp()
        ratios = (self.noise / variance / chance).nan_to_num(0)
        return float(ratios.max()), int(ratios.argmax())


@dataclass
class Meter:
    """Add each call, then take the `record`."""

    calls: int = 0
    #: By output, how many predictions the float32 model was sure of.
    sure_predictions: Counter[Path] = field(default_factory=Counter)
    #: By output and axis. The axis None is the output as a whole.
    _sums: dict[tuple[Path, int | None], _Sums | None] = field(default_factory=dict)
    #: For each kind of answer, how many there were, and how many are the float32 model's.
    _answers: dict[str, list[int]] = field(default_factory=lambda: defaultdict(lambda: [0, 0]))

    def add(self, call: Call, expected: Any, actual: Any) -> None:
        self.calls += 1
        wanted, got = tensors_by_path(expected), tensors_by_path(actual)
        got, masks = in_order_of(wanted, got), _token_masks(call)
        for at, (path, want) in enumerate(wanted.items()):
            have = got[path]
            if have.shape != want.shape:
                self._count("exact", torch.zeros(max(want.numel(), have.numel()), dtype=torch.bool))
                continue
            if want.is_complex():
                want, have = (torch.view_as_real(x.resolve_conj()) for x in (want, have))
            kept = _unpadded(want, masks)
            if not want.is_floating_point():
                self._count("exact", (have == want)[kept])
            elif want.numel():
                self._add_floats(path, want.double(), have.double(), kept)
                if holds_class_scores(want, str(path[-1]) if path else "", first=at == 0):
                    self._add_predictions(path, want.float(), have.float(), kept.any(-1))

    def _count(self, kind: str, agrees: torch.Tensor) -> None:
        self._answers[kind][0] += agrees.numel()
        self._answers[kind][1] += int(agrees.sum())

    def _add_floats(
        self, path: Path, want: torch.Tensor, have: torch.Tensor, kept: torch.Tensor
    ) -> None:
        one_scale = _distribution_axes(want)
        kept = kept & want.isfinite() & (want > MASKED)
        want = want.where(kept, 0)
        error = (have - want).where(have.isfinite(), RUINED * (1 + want.abs())).where(kept, 0)
        # A batch's channels come first or last.
        axes = {1 if want.ndim > 1 else 0, want.ndim - 1} if want.ndim else set()
        parts = [kept, want, want.square(), error.square(), kept & (want == 0)]
        for axis in (None, *axes):
            others = [one for one in range(want.ndim) if one != axis]
            sums = [x.sum(others, dtype=torch.float64) if others else x.double() for x in parts]
            totals = torch.stack(sums).reshape(len(parts), -1)
            before = self._sums.setdefault((path, axis), _Sums(torch.zeros_like(totals)))
            # An axis whose size varies holds no channels.
            if before is None or before.totals.shape != totals.shape or axis in one_scale:
                self._sums[path, axis] = None
            else:
                before.totals += totals

    def _add_predictions(
        self, path: Path, want: torch.Tensor, have: torch.Tensor, rows: torch.Tensor
    ) -> None:
        shares = want if want.ndim - 1 in _distribution_axes(want) else want.softmax(-1)
        first, second = shares.topk(2).values.unbind(-1)
        agrees = have.argmax(-1) == want.argmax(-1)
        self._count("all", agrees[rows])
        self._count("sure", agrees[sure := rows & (first > 0.5) & (first > 2 * second)])
        self.sure_predictions[path] += int(sure.sum())

    def outputs(self) -> Iterator[tuple[float, Path]]:
        """For each float output, the variance of its error over its own."""
        for (path, axis), sums in self._sums.items():
            if axis is None and sums and sums.power:
                yield float(sums.noise / sums.variance), path

    def channels(self) -> Iterator[tuple[float, Path, str]]:
        """The same for the worst channel along each axis that has channels."""
        for (path, axis), sums in self._sums.items():
            if axis is not None and sums and (worst := sums.worst_channel()):
                yield worst[0], path, f"{path_name(path)}[{':, ' * axis}{worst[1]}]"

    def _share(self, kind: str) -> float | None:
        count, agreeing = self._answers[kind]
        return agreeing / count if count else None

    def record(self, data: str) -> Fidelity:
        found = Fidelity(
            data=data,
            agreement=self._share("all"),
            sure_agreement=self._share("sure"),
            sure_predictions=self._answers["sure"][0],
            exact_agreement=self._share("exact"),
        )
        if outputs := list(self.outputs()):
            ratio, path = max(outputs, key=lambda one: one[0])
            found.sqnr_db, found.output = decibels(ratio), path_name(path)
            whole = (self._sums[path, None] for _, path in outputs)
            found.relative_l2 = max(float(x.noise / x.power) for x in whole if x) ** 0.5
        if channels := list(self.channels()):
            ratio, _, found.channel = max(channels, key=lambda one: one[0])
            found.channel_sqnr_db = decibels(ratio)
        return found


def _distribution_axes(values: torch.Tensor) -> Sequence[int]:
    """The axes along which the values are probabilities, which all share the scale of 0 to 1."""
    if values.min() < 0:
        return ()
    axes = (axis for axis in range(values.ndim) if values.shape[axis] > 1)
    return [axis for axis in axes if (values.sum(axis) - 1).abs().max() < 1e-3]


def _token_masks(call: Call) -> Mapping[str, torch.Tensor]:
    """By input, which positions of each row are not padding."""
    masks = {}
    for name, mask in zip(call.names, call.inputs, strict=False):
        if "mask" not in name or mask.ndim != 2 or not mask.numel():
            continue
        mask = mask.cpu()
        if not ((mask == 0) | (mask == 1)).all():
            continue
        if "attention_mask" in name:
            masks[name] = mask.bool()
        # Other masks may mark the tokens or the padding, which is then what comes last.
        elif ((leading := mask == mask[:, :1]).int().diff() <= 0).all():
            masks[name] = leading
    return masks


def _unpadded(output: torch.Tensor, masks: Mapping[str, torch.Tensor]) -> torch.Tensor:
    """Positions are on axis 1, or on axis 2 in a cache of keys and values."""
    for name in sorted(masks, key=lambda name: "decoder" not in name):
        rows, length = masks[name].shape
        for axis in (1, 2)[: 2 if output.ndim == 4 else output.ndim > 1]:
            if (output.shape[0], output.shape[axis]) == (rows, length):
                shape = [length if at == axis else 1 for at in range(1, output.ndim)]
                return masks[name].reshape(rows, *shape).expand_as(output)
    return torch.ones_like(output, dtype=torch.bool)
