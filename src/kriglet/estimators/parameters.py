"""scikit-learn's parameters, extended to the immutable values that kriglet's estimators take."""

import dataclasses
from typing import Any, Self

from sklearn.base import BaseEstimator

from kriglet.errors import KrigletError
from kriglet.models.variogram import Variogram


class Parameterised(BaseEstimator):
    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. Nested names such as `variogram__range` replace the immutable value with a new one."""
        super().set_params(**{name: value for name, value in params.items() if "__" not in name})
        nested: dict[str, dict[str, Any]] = {}
        for name, value in params.items():
            if "__" in name:
                owner, _, inner = name.partition("__")
                nested.setdefault(owner, {})[inner] = value
        for owner, changes in nested.items():
            value = self.get_params(deep=False).get(owner)
            if hasattr(value, "set_params"):
                value.set_params(**changes)
            elif isinstance(value, Variogram):
                setattr(self, owner, value.replace(**changes))
            elif dataclasses.is_dataclass(value) and changes.keys() <= vars(value).keys():
                setattr(self, owner, dataclasses.replace(value, **changes))  # type: ignore[type-var]
            else:
                raise KrigletError(f"Invalid parameter {owner}__{next(iter(changes))}: {owner} is {value!r}.")
        return self

    def settings(self) -> str:
        """The parameters as text, by which a change since `fit` can be told."""
        return repr({name: value for name, value in self.get_params().items() if not hasattr(value, "get_params")})
