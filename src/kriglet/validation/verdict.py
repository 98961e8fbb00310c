"""A ranking in plain sentences."""

from scipy import special

from kriglet.errors import joined
from kriglet.validation.kinds import KRIGING, MEAN, TREND
from kriglet.validation.ranking import Ranking
from kriglet.validation.scores import LEVEL

_COVERAGE_THAT_WILL_DO = 0.02
"""Among many samples, a smaller departure is significant and still does not matter."""


def write_verdict(ranking: Ranking, choice: str, count: int) -> str:
    """Which method to use and why, what kriging adds, and whether the intervals hold on the `count` samples."""
    sentences = [*_reasons(ranking, choice), _gain(ranking, choice), _worth_of_kriging(ranking)]
    return " ".join(filter(None, [*sentences, _intervals(ranking, choice, count)]))


def figure(value: float) -> str:
    """Three significant digits, without an exponent for everyday numbers.

    >>> figure(4.8931), figure(12345.6)
    ('4.89', '12,346')
    """
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def _reasons(ranking: Ranking, choice: str) -> list[str]:
    best, *others = ranking.scores.index
    rmse = figure(ranking.rmse(choice))
    if not others:
        return [f"The only method, {choice!r}, has an RMSE of {rmse}."]
    if choice == best:
        tied = joined([repr(name) for name in others if not ranking.is_worse(name, best)])
        rest = f"It is a tie with {tied}: the difference could be chance." if tied else "The others are clearly worse."
        return [f"Use {choice!r}: it has the lowest RMSE, {rmse}.", rest]
    rival = f"{best!r} ({figure(ranking.rmse(best))})"
    if ranking.has_uncertainty(choice) and not ranking.has_uncertainty(best):
        why = ", and it has an uncertainty"
    else:
        why = ", and it is simpler" * (ranking.kinds[choice] < ranking.kinds[best])
    if not ranking.is_worse(choice, best):
        return [f"Use {choice!r}: its RMSE of {rmse} is a tie with that of {rival}{why}."]
    if ranking.choose([choice, best]) == choice:
        return [f"Use {choice!r}: its RMSE of {rmse} is hardly above that of {rival}{why}."]
    return [f"Use {choice!r}: its RMSE is {rmse}.", f"Clearly better is {rival}, which was not a candidate."]


def _first(ranking: Ranking, *kinds: int) -> str | None:
    return next((name for name in ranking.scores.index if ranking.kinds[name] in kinds), None)


def _gain(ranking: Ranking, choice: str) -> str | None:
    mean = _first(ranking, MEAN)
    if mean is None or len(ranking.scores) == 1:
        return None
    if ranking.kinds[choice] == MEAN:
        return "The map will be flat."
    if ranking.rmse(choice) >= ranking.rmse(mean):
        return "It does no better than the mean of the samples."
    doubt = "" if ranking.is_worse(mean, choice) else ", a gain that these samples cannot establish"
    gain = 1 - ranking.rmse(choice) / ranking.rmse(mean)
    return f"Its error is {gain:.0%} below that of the mean of the samples ({figure(ranking.rmse(mean))}){doubt}."


def _worth_of_kriging(ranking: Ranking) -> str | None:
    kriging = next((name for name in ranking.scores.index if ranking.kinds[name] >= KRIGING), None)
    plain = _first(ranking, MEAN, TREND)
    if kriging is None or plain is None or ranking.choose([kriging, plain]) != plain:
        return None
    alone = "the mean" if ranking.kinds[plain] == MEAN else "the trend"
    return f"Compared with {alone} alone, kriging adds nothing here."


def _intervals(ranking: Ranking, choice: str, count: int) -> str:
    if not ranking.has_uncertainty(choice):
        return "It gives no uncertainty."
    coverage = float(ranking.scores.at[choice, "coverage"])
    inside, found = round(coverage * count), f"they contain {coverage:.0%} of the held-out values."
    if abs(coverage - LEVEL) > _COVERAGE_THAT_WILL_DO:
        if special.bdtr(inside, count, LEVEL) < 0.025:
            return f"Its {LEVEL:.0%} intervals are too narrow: {found}"
        if special.bdtrc(inside - 1, count, LEVEL) < 0.025:
            return f"Its {LEVEL:.0%} intervals are wider than they need be: {found}"
    if count < 30:
        return f"There are too few samples to tell whether its {LEVEL:.0%} intervals hold: {found}"
    return f"Its {LEVEL:.0%} intervals hold: {found}"
