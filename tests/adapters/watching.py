"""Sees the registered operators that a PyTorch program runs."""

from torch.utils._python_dispatch import TorchDispatchMode


class Watcher(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "pywarp":
            self.calls.append((operator, args))
        return operator(*args, **kwargs or {})
