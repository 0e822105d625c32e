"""The base class of passes, and their remarks."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from harness.ir import Module


@dataclass(frozen=True)
class Remark:
    pass_name: str
    function: str
    message: str

    def __str__(self) -> str:
        return f"{self.pass_name}: {self.function}: {self.message}"


@dataclass(frozen=True)
class Pass(ABC):
    """A subclass's fields are its options: each is a `bool`, an `int`, a `str` or a `Literal`, and has a default."""

    name: ClassVar[str]

    @abstractmethod
    def run(self, module: Module) -> list[Remark]:
        """Edit the module in place."""
