"""Small models that use their parameters in the ways that real ones do."""

import torch
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint


def layers():
    return nn.Sequential(nn.Linear(6, 8), nn.Tanh(), nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 6))


class Custom(nn.Module):
    """Three linear layers, which `function(self, x)` connects."""

    def __init__(self, function):
        super().__init__()
        self.a, self.b, self.c = (nn.Linear(6, 6) for _ in range(3))
        self.function = function
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return self.function(self, x)


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(context, x, factor):
        context.save_for_backward(x, factor)
        return x * factor

    @staticmethod
    def backward(context, gradient):
        x, factor = context.saved_tensors
        return gradient * factor, (gradient * x).sum(0)


def concatenated(self, x):
    return functional.linear(x, torch.cat([self.a.weight, self.b.weight]), torch.cat([self.a.bias, self.b.bias]))


def tied():
    model = Custom(lambda self, x: self.c(self.b(self.a(x)).tanh()))
    model.c.weight = model.a.weight
    return model


def checkpointed(reentrant):
    def function(self, x):
        inner = checkpoint(self.b, self.a(x), use_reentrant=reentrant)
        return checkpoint(self.c, inner.tanh(), use_reentrant=reentrant)

    return Custom(function)


def partly_frozen():
    model = layers()
    model[2].requires_grad_(False)
    return model


def recurrent():
    model = Custom(lambda self, x: self.c(self.b(self.a(x)[0])))
    model.a = nn.LSTM(6, 6)
    return model


MODELS = {
    "attention": lambda: nn.TransformerEncoderLayer(6, 2, 8, dropout=0),
    "outside its module": lambda: Custom(lambda self, x: self.c(self.b(self.a(functional.linear(x, self.c.weight))))),
    "own function": lambda: Custom(lambda self, x: self.c(self.b(self.a(Scale.apply(x, self.c.bias))))),
    "in a list": lambda: Custom(lambda self, x: concatenated(self, self.c(x))),
    "tied": tied,
    "checkpoint": lambda: checkpointed(False),
    "reentrant checkpoint": lambda: checkpointed(True),
    "frozen": partly_frozen,
    "recurrent": recurrent,
    "compiled": lambda: nn.Sequential(nn.Linear(6, 6), torch.compile(nn.Linear(6, 6), backend="eager")),
    "weight norm": lambda: nn.utils.parametrizations.weight_norm(nn.Linear(6, 6)),
}
