"""Transforms that bring skewed values closer to a normal distribution."""

import numpy as np


class Transform:
    """An increasing map from the data's units to the scale on which kriging works."""

    def forward(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def inverse(self, latent: np.ndarray) -> np.ndarray:
        raise NotImplementedError
