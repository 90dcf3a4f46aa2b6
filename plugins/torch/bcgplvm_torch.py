"""PyTorch modules as back constraints for bcgplvm."""

from abc import abstractmethod
from copy import deepcopy
from math import isqrt
from threading import Lock

import numpy as np
import torch
from torch import nn

from bcgplvm import Mapping
from bcgplvm.linalg import Array, Arrays
from bcgplvm.mappings import MappingBack
from bcgplvm.parts import require_count

_global_generator = Lock()


class ModuleMapping(Mapping):
    """A mapping whose gradients come from PyTorch. A subclass gives `build`."""

    @abstractmethod
    def build(self, n_features: int, n_components: int) -> nn.Module:
        """A new module that takes rows × `n_features` to rows × `n_components`."""

    def _network(self, n_features: int, n_components: int, seed: int) -> nn.Module:
        """A network for one call alone, so that threads share nothing."""
        # Layers draw their first weights from the global generator: borrow it and put it back.
        with _global_generator, torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.default_generator.manual_seed(seed)
            network = self.build(n_features, n_components).to("cpu", torch.float64).eval()
            if any(map(nn.parameter.is_lazy, _tensors(network).values())):
                network(torch.zeros(2, n_features, dtype=torch.float64))
        return network

    def init(self, Y: Array, X0: Array, rng: np.random.Generator) -> tuple[Arrays, Arrays]:
        recipe = np.array([Y.shape[1], X0.shape[1], rng.integers(2**63)])
        network, scale = self._network(*recipe.tolist()), np.asarray(Y.std())
        _require_row_function(network, torch.tensor(Y[:16] / scale), X0.shape[1])
        # No tensor's name starts with a dot.
        fixed: Arrays = {".recipe": recipe, ".scale": scale}
        weights: Arrays = {}
        for name, tensor in _tensors(network).items():
            (weights if tensor.requires_grad else fixed)[name] = tensor.detach().numpy()
        if not weights:
            raise ValueError("The module has no parameters to learn.")
        return weights, fixed

    def prepare(self, fixed: Arrays, Y: Array) -> tuple[Arrays, Array]:
        return fixed, Y / fixed[".scale"]

    def forward(self, weights: Arrays, H: tuple[Arrays, Array]) -> tuple[Array, MappingBack]:
        fixed, rows = H
        network = self._network(*fixed[".recipe"].tolist())
        tensors = _tensors(network)
        _fill(tensors, {name: a for name, a in (fixed | weights).items() if name[0] != "."})
        learned = [tensors[name].requires_grad_() for name in weights]
        with torch.enable_grad():
            X = network(torch.tensor(rows))

        def back(dX: Array) -> Arrays:
            gradients = torch.autograd.grad(X, learned, torch.tensor(dX), materialize_grads=True)
            return {name: g.numpy() for name, g in zip(weights, gradients, strict=True)}

        return X.detach().numpy(), back


def _tensors(network: nn.Module) -> dict[str, torch.Tensor]:
    return dict(network.named_parameters()) | dict(network.named_buffers())


def _fill(tensors: dict[str, torch.Tensor], arrays: Arrays) -> None:
    shapes = {(name, tuple(tensor.shape)) for name, tensor in tensors.items()}
    if unmatched := shapes ^ {(name, array.shape) for name, array in arrays.items()}:
        raise ValueError(
            f"This is not the module that the model was fitted with: {min(unmatched)[0]} differs."
        )
    for name, tensor in tensors.items():
        tensor.detach().copy_(torch.tensor(arrays[name]))


@torch.no_grad()
def _require_row_function(network: nn.Module, rows: torch.Tensor, n_components: int) -> None:
    X = network(rows.clone())
    if X.shape != (len(rows), n_components):
        raise ValueError(
            f"The module must turn {len(rows)} rows into shape {(len(rows), n_components)} for "
            f"n_components={n_components}, but gave {tuple(X.shape)}."
        )
    if not torch.allclose(network(rows[:2].repeat(2, 1))[:2], X[:2]):
        raise ValueError(
            "Even in evaluation mode, the module's output for a row is random or depends on the "
            "other rows. Batch normalisation needs track_running_stats=True."
        )


class TorchMapping(ModuleMapping):
    """Any PyTorch module, or by default a deep perceptron."""

    module: nn.Module | None = None
    n_hidden: int = 64
    n_layers: int = 2

    def build(self, n_features: int, n_components: int) -> nn.Module:
        if isinstance(self.module, nn.Module):
            return deepcopy(self.module)
        if self.module is not None:
            raise ValueError(f"module must be a torch.nn.Module or None, not {self.module!r}.")
        require_count("n_hidden", self.n_hidden)
        require_count("n_layers", self.n_layers)
        layers: list[nn.Module] = []
        for inputs in [n_features] + [self.n_hidden] * (self.n_layers - 1):
            layers += [nn.Linear(inputs, self.n_hidden), nn.Tanh()]
        return nn.Sequential(*layers, nn.Linear(self.n_hidden, n_components))


class ConvMapping(ModuleMapping):
    """A small convolutional encoder, for rows that are grey images."""

    height: int | None = None  # in pixels; None for square images
    n_channels: int = 8
    n_hidden: int = 64

    def build(self, n_features: int, n_components: int) -> nn.Module:
        height = isqrt(n_features) if self.height is None else self.height
        require_count("height", height)
        require_count("n_channels", self.n_channels)
        require_count("n_hidden", self.n_hidden)
        width = height if self.height is None else n_features // height
        if height * width != n_features:
            shape = "square images" if self.height is None else f"images of height {height}"
            raise ValueError(f"Rows of {n_features} values are not {shape}. Set height.")
        n_patches = (height + 1) // 2 * ((width + 1) // 2)
        return nn.Sequential(
            nn.Unflatten(1, (1, height, width)),
            nn.Conv2d(1, self.n_channels, kernel_size=5, stride=2, padding=2),
            nn.SiLU(),
            nn.Flatten(),
            nn.Linear(self.n_channels * n_patches, self.n_hidden),
            nn.SiLU(),
            nn.Linear(self.n_hidden, n_components),
        )
