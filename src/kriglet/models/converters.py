"""Models from the parameters of gstat and PyKrige."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict

import numpy as np

from kriglet.errors import KrigletError, listed
from kriglet.models import families
from kriglet.models.anisotropy import Anisotropy, rotation
from kriglet.models.checks import number, one_of
from kriglet.models.variogram import MeasurementError, Nugget, Variogram


def from_gstat(
    psill: float,
    model: str,
    range: float = 0.0,
    nugget: float = 0.0,
    *,
    kappa: float = 0.5,
    anis: Sequence[float] = (),
    Err: float = 0.0,
) -> Variogram:
    """The model that gstat's `vgm` makes from the same arguments. Add the results for a nested one.

    >>> from_gstat(0.59, "Exp", 300, nugget=0.05)
    Nugget(psill=0.05) + Exponential(psill=0.59, range=900, scale=300)
    """
    if len(anis) not in (0, 2, 5):
        raise KrigletError(f"anis takes two numbers in 2-D and five in 3-D, not {len(anis)}.")
    names = ("azimuth", "ratio") if len(anis) == 2 else ("azimuth", "dip", "tilt", "ratio", "vertical_ratio")
    angles = dict(zip(names, anis, strict=False))
    sized = {"psill": psill, "scale": range, **angles}
    makers = {
        "Nug": lambda: Nugget(psill),
        "Err": lambda: MeasurementError(psill),
        "Sph": lambda: families.Spherical(**sized),
        "Exp": lambda: families.Exponential(**sized),
        "Gau": lambda: families.Gaussian(**sized),
        "Cir": lambda: families.Circular(**sized),
        "Pen": lambda: families.Pentaspherical(**sized),
        "Hol": lambda: families.HoleEffect(**sized),
        "Wav": lambda: families.HoleEffect(**sized | {"scale": range / math.pi}),
        "Mat": lambda: families.Matern(smoothness=kappa, **sized),
        "Bes": lambda: families.Matern(smoothness=1, **sized),
        "Ste": lambda: families.Matern(smoothness=kappa, **sized | {"scale": range / math.sqrt(4 * kappa)}),
        "Exc": lambda: families.Stable(exponent=kappa, **sized),
        "Lin": lambda: families.BoundedLinear(**sized) if range else families.Linear(slope=psill, **angles),
        "Pow": lambda: families.Power(slope=psill, exponent=range, **angles),
    }
    if model not in makers:
        raise KrigletError(f"kriglet has no counterpart of gstat's {model!r}. It takes {listed(makers, 20)}.")
    return _with_noise(makers[model](), nugget, Err)


def from_pykrige(
    variogram_model: str,
    variogram_parameters: Sequence[float] | Mapping[str, float],
    *,
    anisotropy_scaling: float | Sequence[float] = 1.0,
    anisotropy_angle: float | Sequence[float] = 0.0,
) -> Variogram:
    """The model that PyKrige makes from the same arguments. In 3-D, give scalings (y, z) and angles (x, y, z).

    As in PyKrige, a list is [total sill, range, nugget]. A fitted object's `variogram_model_parameters` start with the
    partial sill instead: give those as {"psill": ..., "range": ..., "nugget": ...}.

    >>> from_pykrige("spherical", [3, 900, 1])
    Nugget(psill=1) + Spherical(psill=2, range=900, scale=900)
    """
    if variogram_model == "hole-effect":
        raise KrigletError("PyKrige's hole effect is valid only in one dimension. kriglet's HoleEffect is sin(u)/u.")
    name = one_of("PyKrige model", variogram_model, ["linear", "power", "gaussian", "spherical", "exponential"])
    order = [*{"linear": ["slope"], "power": ["scale", "exponent"]}.get(name, ["sill", "range"]), "nugget"]
    if isinstance(variogram_parameters, Mapping):
        given = dict(variogram_parameters)
    else:
        given = dict(zip(order, variogram_parameters, strict=False)) if len(variogram_parameters) == len(order) else {}
    if "psill" in given and "nugget" in given:
        given.setdefault("sill", given["psill"] + given["nugget"])
    if not given.keys() >= set(order):
        raise KrigletError(f"PyKrige's {name} model takes {', '.join(order)}.")
    anisotropy, longer = _pykrige_anisotropy(anisotropy_scaling, anisotropy_angle)
    angles = {} if anisotropy.isotropic else asdict(anisotropy)
    structure: Variogram
    if name == "linear":
        structure = families.Linear(slope=given["slope"] / longer, **angles)
    elif name == "power":
        slope = given["scale"] / longer ** given["exponent"]
        structure = families.Power(slope=slope, exponent=given["exponent"], **angles)
    else:
        scale = given["range"] * longer / {"spherical": 1, "exponential": 3, "gaussian": 1.75}[name]
        structure = families.FAMILIES[name](psill=given["sill"] - given["nugget"], scale=scale, **angles)
    return _with_noise(structure, given["nugget"], 0.0)


def _pykrige_anisotropy(scaling: float | Sequence[float], angle: float | Sequence[float]) -> tuple[Anisotropy, float]:
    """Also returns how much longer our range is than PyKrige's, whose first axis may be the short one."""
    scalings = [number("anisotropy_scaling", value, above=0) for value in np.atleast_1d(scaling).tolist()]
    angles = np.atleast_1d(angle).tolist()
    if len(scalings) not in (1, 2) or len(angles) not in (1, 3):
        raise KrigletError("Give one scaling and one angle in 2-D; two scalings and three angles in 3-D.")
    about_x, about_y, about_z = [0.0, 0.0, *angles][-3:]
    axes = rotation(0, about_x) @ rotation(1, about_y) @ rotation(2, about_z)
    ratio, longer = 1 / scalings[0], 1.0
    if ratio > 1:
        axes, ratio, longer = axes @ rotation(2, 90), 1 / ratio, ratio
    vertical = 1 / scalings[1] / longer if len(scalings) == 2 else 1.0
    return Anisotropy.from_axes(axes, ratio, vertical), longer


def _with_noise(model: Variogram, nugget: float, error: float) -> Variogram:
    model = Nugget(nugget) + model if nugget else model
    return MeasurementError(error) + model if error else model
