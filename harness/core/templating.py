"""Renders Jinja templates, always in the sandbox, because a case's templates are untrusted."""

import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from jinja2 import (
    Environment,
    FileSystemLoader,
    StrictUndefined,
    TemplateNotFound,
    TemplateSyntaxError,
    __version__,
    meta,
)
from jinja2.bccache import Bucket, BytecodeCache
from jinja2.sandbox import ImmutableSandboxedEnvironment

from harness.core.cache import get_or_compute_bytes, hash_sources, read_entry
from harness.core.paths import TEMPLATES
from harness.errors import InputError


def _create_sandbox(loader: FileSystemLoader, bytecode_cache: BytecodeCache | None = None) -> Environment:
    return ImmutableSandboxedEnvironment(
        loader=loader,
        bytecode_cache=bytecode_cache,
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )


class _TemplateCache(BytecodeCache):
    """Jinja takes longer to compile the bundled templates than LLVM takes to compile their IR."""

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(read_entry("template", self._get_key(bucket)) or b"")

    def dump_bytecode(self, bucket: Bucket) -> None:
        get_or_compute_bytes("template", self._get_key(bucket), bucket.bytecode_to_string)

    def _get_key(self, bucket: Bucket) -> list[str]:
        return [bucket.key, bucket.checksum, __version__, sys.version, hash_sources(Path(__file__))]


@cache
def get_template_environment() -> Environment:
    return _create_sandbox(FileSystemLoader(TEMPLATES), _TemplateCache())


def render_bundled_template(template: str, **context: object) -> str:
    """Render the bundled `template`, a path relative to `templates/`, with the variables in `context`."""
    return get_template_environment().get_template(template).render(context)


class _ConfinedLoader(FileSystemLoader):
    """Jinja rejects `..`; this loader also rejects a symlink that points outside `directories`."""

    def __init__(self, *directories: Path) -> None:
        super().__init__(directories, encoding="utf-8-sig")
        self._directories = [directory.resolve() for directory in directories]
        self.names: dict[str, str] = {}
        """The name of each loaded template, by file path."""

    def get_source(self, environment: Environment, template: str) -> tuple[str, str, Callable[[], bool]]:
        try:
            source, file, is_current = super().get_source(environment, template)
        except UnicodeDecodeError:
            raise InputError(f"{template} is not UTF-8; save it as UTF-8") from None
        if not any(Path(file).resolve().is_relative_to(directory) for directory in self._directories):
            raise TemplateNotFound(template)
        self.names[file] = template
        return source, file, is_current


class CaseTemplates:
    """The templates in a case's `directory`, then the bundled ones. Errors are `InputError`s with a line number."""

    def __init__(self, directory: Path, output_limit: int = sys.maxsize) -> None:
        self._output_limit = output_limit
        self._loader = _ConfinedLoader(directory, TEMPLATES)
        self._environment = _create_sandbox(self._loader)
        self._compile = cache(self._environment.from_string)

    def render_file(self, name: str, context: Mapping[str, object]) -> str:
        with self._convert_errors():
            return self._join_output(self._environment.get_template(name).generate(context))

    def render_text(self, text: str, context: Mapping[str, object]) -> str:
        with self._convert_errors():
            return self._join_output(self._compile(text).generate(context))

    def find_text_variables(self, text: str) -> set[str]:
        with self._convert_errors():
            return meta.find_undeclared_variables(self._environment.parse(text))

    def find_file_dependencies(self, name: str) -> tuple[set[str], list[str]]:
        """Return the undeclared variables of the template `name`, and the templates that it may include."""
        with self._convert_errors():
            source, file, _ = self._loader.get_source(self._environment, name)
            tree = self._environment.parse(source, name, file)
            references = list(meta.find_referenced_templates(tree))
            # A computed name may be any template. Rendering reports a missing template, with the line number.
            dynamic_names = self._environment.list_templates(["j2"]) if None in references else []
            candidates = [*filter(None, references), *dynamic_names]
            return meta.find_undeclared_variables(tree), list(filter(self._has_template, candidates))

    def _has_template(self, name: str) -> bool:
        try:
            self._loader.get_source(self._environment, name)
        except TemplateNotFound:
            return False
        return True

    def _join_output(self, chunks: Iterable[str]) -> str:
        output = bytearray()
        for chunk in chunks:
            output += chunk[: self._output_limit + 1].encode()
            if len(output) > self._output_limit:
                raise InputError(f"the template's output is over the limit of {self._output_limit >> 20} MiB")
        return output.decode()

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except TemplateSyntaxError as error:
            location = f"{error.name}:{error.lineno}: " if error.name else ""
            raise InputError(f"{location}{error.message}") from None
        except Exception as error:  # An expression can raise anything.
            message = str(error)
            if isinstance(error, TemplateNotFound):
                message = f"there is no template '{error.name}' in the case directory or the bundled templates"
            # Jinja rewrites the traceback to point into the templates.
            names = self._loader.names
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in names]
            location = f"{names[frames[-1].filename]}:{frames[-1].lineno}: " if frames else ""
            raise InputError(location + message) from None
