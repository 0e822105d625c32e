"""A control is another build of the same program that runs without a fault, which implicates the compiler."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from harness.core.options import COMPILE_KEYS, SIMULATION_KEYS
from harness.core.results import Outcome
from harness.errors import InputError
from harness.execution.expectation import Expectation
from harness.execution.run_variant import run_variant
from harness.execution.variant import Variant
from harness.passes import get_bundled_passes
from harness.spec.case import Case
from harness.spec.settings import format_value


@dataclass(frozen=True)
class Control:
    settings: Mapping[str, Any]
    """Maps case keys to parsed values."""
    shared_passes: tuple[str, ...] = ()
    """The failing build's original passes. A pass that the reduction removes is also removed from the control."""

    def derive_variant(self, variant: Variant) -> Variant:
        """Return the control build of `variant`, with all checks enabled unless `settings` overrides them."""
        settings = {"checks": "all", "scratch": "checked", **self.settings}
        if "passes" in settings:
            removed_passes = set(self.shared_passes) - set(variant.compile.passes)
            settings["passes"] = tuple(spec for spec in settings["passes"] if spec not in removed_passes)
        return replace(
            variant,
            compile=replace(variant.compile, **{key: settings[key] for key in settings.keys() & COMPILE_KEYS}),
            simulation=replace(variant.simulation, **{key: settings[key] for key in settings.keys() & SIMULATION_KEYS}),
            expectation=Expectation(),
        )

    def format_overrides(self, variant: Variant) -> list[str]:
        """Return the `KEY=VALUE` overrides that turn `variant` into its control."""
        builds = variant, self.derive_variant(variant)
        old_options, new_options = (vars(build.compile) | vars(build.simulation) for build in builds)
        changed_keys = (key for key in old_options if old_options[key] != new_options[key])
        return [f"{key}={format_value(key, new_options[key])}" for key in changed_keys]

    def runs_without_fault(self, variant: Variant) -> bool:
        with suppress(InputError):  # Not every option applies to every program.
            return run_variant(self.derive_variant(variant)).outcome is Outcome.OK
        return False


def find_control(variant: Variant) -> Control | None:
    """Return the first alternative without a fault. Those that add the middle end, which can mask UB, are last."""
    options = variant.compile
    alternatives = {tuple(sorted(settings.items())): settings for settings in _generate_alternatives(variant)}
    changes = [settings for settings in alternatives.values() if replace(options, **settings) != options]
    changes.sort(key=lambda settings: replace(options, **settings).optimizes and not options.optimizes)
    controls = (Control(settings, options.passes) for settings in changes)
    return next((control for control in controls if control.runs_without_fault(variant)), None)


def _generate_alternatives(variant: Variant) -> Iterator[dict[str, Any]]:
    """Yield alternative compile settings, the most similar to those of `variant` first."""
    options, passes = variant.compile, variant.compile.passes
    yield from ({"passes": passes[:index] + passes[index + 1 :]} for index in range(len(passes)))
    yield {"passes": ()}
    siblings = sorted(_generate_sibling_settings(variant), key=len)
    yield from (settings for settings in siblings if len(settings) == 1)
    yield from ({"toolchain": None}, {"llvm_args": ()})
    yield {"opt": 0, "codegen_opt": None}
    yield from siblings
    yield from ({"passes": (*passes, name)} for name in get_bundled_passes() if name not in passes)
    for level in (2, 3, 1):
        yield {"opt": level, "codegen_opt": None, "middle_end": True}
    if not options.llvm_args:
        yield {"llvm_args": ("-global-isel",)}


def _generate_sibling_settings(variant: Variant) -> Iterator[dict[str, Any]]:
    """Yield each matrix variant's differing compile settings, except `target`, which may need another program."""
    with suppress(InputError):  # The case may name a toolchain that this machine lacks.
        siblings = Case(variant.case.path).list_variants() if variant.case.path else []
        for sibling in siblings:
            axes = dict(sibling.axes).keys() & COMPILE_KEYS.keys() - {"target"}
            yield {key: value for key in axes if (value := vars(sibling.compile)[key]) != vars(variant.compile)[key]}
