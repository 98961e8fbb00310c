"""Choosing a transform, a family, anisotropy and nesting by restricted likelihood, each on clear evidence only."""

import math
from collections.abc import Sequence
from dataclasses import replace

from kriglet.core.parameters import NUGGET, Parameters, Term
from kriglet.core.problem import Families, Problem, Scaled
from kriglet.core.reml import Fit
from kriglet.models.families import Exponential, Matern, Spherical
from kriglet.models.transforms import Transform
from kriglet.models.variogram import Variogram

# Evidence is the fall in the deviance, which is minus twice the log-likelihood.
_FOR_TRANSFORM = 2.7  # a one-sided test at 5%
_FOR_STRUCTURE = 4.0
_FOR_FAMILY = {"spherical": 1.0, "Matérn 3/2": 2.0, "Matérn 5/2": 4.0}
"""Handicaps: the spherical's likelihood has chance peaks, and too smooth a model is the costliest mistake."""
_PER_PARAMETER = 1.0
"""Times the logarithm of the number of samples, as in the Bayesian information criterion."""
_FEWEST_FOR_ANISOTROPY = 30
_FEWEST_FOR_NESTING = 150
_WIDENING = 2.0
"""Over the degrees of freedom, what each fitted parameter adds to the variance. The common factor adds 2, as in t."""
_ROUGH, _FINE = 0.05, 1e-7
"""Tolerances on the deviance: for comparing many models, and for the one that was asked for."""


class Selection:
    """Each step compares the model so far with its rivals, and leaves a sentence in `reasons`."""

    def __init__(self, problem: Problem, transforms: Sequence[Transform | None]) -> None:
        self.problem, self.options = problem, problem.options
        self.reasons: list[str] = []
        self._per_parameter = _PER_PARAMETER * math.log(problem.likelihood.freedom + 1)
        self._tolerance = _ROUGH if self.options.automatic else _FINE
        self.scaled, self.fit = self._choose_transform(transforms)
        if self.fit.parameters.terms or len(self.options.candidates()) > 1:
            self._choose_family()
        if self.fit.parameters.terms:
            self._choose_anisotropy()
        # A held sill or range describes exactly one structure.
        if self.options.automatic and not self.options.held().keys() & {"psill", "range", "scale"}:
            self._choose_nesting()
            self._choose_structure()
        if self.options.method == "reml":
            self.fit = self.scaled.search.climb(self.fit, _FINE)

    def variogram(self) -> Variogram:
        return self.problem.variogram(self.fit, self.scaled, self.widening)

    @property
    def widening(self) -> float:
        """The factor on the sills by which intervals allow for the error in the parameters."""
        if self.options.method != "auto" or not self.problem.profiled:
            return 1.0
        return 1 + (2 + _WIDENING * len(self.fit.parameters.free)) / self.problem.likelihood.freedom

    def _fitted(self, families: Families, scaled: Scaled) -> Fit:
        return scaled.search.best_of(self.problem.starts(families, scaled), self._tolerance)

    def _choose_transform(self, transforms: Sequence[Transform | None]) -> tuple[Scaled, Fit]:
        tried: list[tuple[float, Scaled, Fit]] = []
        for scaled in map(self.problem.scaled, transforms):
            if tried and self.options.automatic and self.problem.profiled:
                fit = scaled.search.best_of([tried[-1][2].parameters], self._tolerance)
            else:
                fit = self._fitted(self.options.candidates()[0], scaled)
            tried.append((fit.cost + scaled.offset, scaled, fit))
            if len(tried) > 1 and tried[-1][0] > tried[-2][0]:
                break  # stronger transforms would be worse still
        best = min(tried, key=lambda each: round(each[0], 5))
        gain = tried[0][0] - best[0]
        chosen = best if gain > _FOR_TRANSFORM else tried[0]
        if len(tried) > 1:
            rivals = [f"{_named(each[1].transform)} {tried[0][0] - each[0]:+.1f}" for each in tried[1:]]
            self.reasons.append(
                f"Transform: {_named(chosen[1].transform)}. Evidence over {_named(transforms[0])}: "
                f"{', '.join(rivals)}; {_FOR_TRANSFORM:g} is needed."
            )
        return chosen[1], chosen[2]

    def _choose_family(self) -> None:
        if self.options.automatic:
            fits = {"exponential": self.fit, "spherical": self._as(Spherical, 0.0, 0.8)}
            fits["Matérn 3/2"] = self._as(Matern, 1.5, 0.6)
            if fits["Matérn 3/2"].cost < self.fit.cost - 2:
                fits["Matérn 5/2"] = self._as(Matern, 2.5, 0.8, fits["Matérn 3/2"])
            costs = {name: fit.cost + _FOR_FAMILY.get(name, 0.0) for name, fit in fits.items()}
        else:
            first, *others = self.options.candidates()
            fits = {_spelled(first): self.fit} | {_spelled(each): self._fitted(each, self.scaled) for each in others}
            costs = {name: fit.cost + 2 * len(fit.parameters.free) for name, fit in fits.items()}
        chosen = min(costs, key=lambda name: round(costs[name], 5))
        self.fit = fits[chosen]
        if rivals := [f"{name} {cost - costs[chosen]:+.1f}" for name, cost in costs.items() if name != chosen]:
            self.reasons.append(f"Family: {chosen}. Evidence, after handicaps, over {', '.join(rivals)}.")

    def _as(self, family: type, shape: float, shorter: float, start: Fit | None = None) -> Fit:
        """The optimum of another family, from that of the last."""
        model = (start or self.fit).parameters
        if ("range", 0) not in model.free:
            return self.scaled.search.best_of(self.problem.starts((family,), self.scaled, shape), self._tolerance)
        term = model.terms[0]._replace(family=family, shape=shape, range=model.terms[0].range * shorter)
        return self.scaled.search.best_of([replace(model, terms=(term,))], self._tolerance)

    def _choose_anisotropy(self) -> None:
        problem, options, search = self.problem, self.options, self.scaled.search
        open_ended = options.automatic and options.anisotropy is None and problem.size >= _FEWEST_FOR_ANISOTROPY
        if problem.has_vertical and options.vertical_ratio is None and (options.anisotropy or open_ended):
            rival = search.best_of(problem.layered(self.fit.parameters), self._tolerance)
            self._weigh("A vertical range of its own", rival, forced=not open_ended)
        # Chords through the Earth have no common north.
        if options.directional or (open_ended and (problem.dimensions == 2 or problem.has_vertical)):
            rival = search.best_of(problem.turned(self.fit.parameters), self._tolerance)
            self._weigh("Anisotropy", rival, forced=options.directional)

    def _choose_nesting(self) -> None:
        if self.problem.size < _FEWEST_FOR_NESTING:
            return
        model = self.fit.parameters
        first = model.terms[0]
        names = [name for name, index in model.free if not index and name != "sill"]
        free = (*model.free, ("sill", 1), *((name, 1) for name in names))
        longer = max(min(4 * first.range, 1.0), first.range)
        # The two ranges, and the second sill over the first.
        guesses = [(first.range / 2, longer, 1.0), (first.range / 7, longer, 4.0), (first.range / 12, first.range, 8.0)]

        def nested(one: Term, other: Term) -> Fit:
            starts = []
            for short, long, times in guesses:
                terms = one._replace(range=short), other._replace(range=long, sill=times * first.sill)
                starts.append(Parameters(model.nugget * (times if NUGGET in free else 1), terms, free))
            return self.scaled.search.best_of(starts, 4 * self._tolerance)

        rough, smooth = first._replace(family=Exponential, shape=0.0), first._replace(family=Matern, shape=1.5)
        rivals = {"A second, exponential structure": nested(first, rough)}
        if not self.problem.exact:  # with so many samples, two smooth scales can be told from one rough one
            rivals["Two Matérn 3/2 structures instead"] = nested(smooth, smooth)
        self._weigh(*min(rivals.items(), key=lambda item: round(item[1].cost, 5)))

    def _choose_structure(self) -> None:
        if self.options.nugget is None:
            flat = self.scaled.search.best_of([next(self.problem.starts((), self.scaled))], self._tolerance)
            gain = flat.cost - self.fit.cost
            if gain <= _FOR_STRUCTURE:
                self.fit = flat
                self.reasons = [reason for reason in self.reasons if reason.startswith("Transform")]
            self._record("Spatial structure", gain, _FOR_STRUCTURE)

    def _weigh(self, what: str, rival: Fit, forced: bool = False) -> None:
        gain = self.fit.cost - rival.cost
        needed = self._per_parameter * (len(rival.parameters.free) - len(self.fit.parameters.free))
        if forced or gain > needed:
            self.fit = rival
        if not forced:
            self._record(what, gain, needed)

    def _record(self, what: str, gain: float, needed: float) -> None:
        self.reasons.append(
            f"{what}: {'yes' if gain > needed else 'no'}. Evidence {gain:+.1f}; {needed:.1f} is needed."
        )


def _named(transform: Transform | None) -> str:
    power = getattr(transform, "power", None)
    return {None: "none", 0.0: "log", 0.5: "square root"}.get(power, f"power {power or 0:g}")


def _spelled(families: Families) -> str:
    return "+".join(family.__name__.lower() for family in families) or "nugget"
