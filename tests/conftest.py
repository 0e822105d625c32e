"""After the last test, compares the decoder with llvm-objdump on every code object that a test or case loaded."""

import hashlib
import tempfile
from pathlib import Path

import pytest

from harness.amdgcn.code_object import CodeObject
from harness.amdgcn.decoder import get_decoder
from harness.amdgcn.target import TARGETS
from tests.support.llvm import LLVM22
from tests.support.objdump import find_mismatches


class DecoderAudit:
    """Stores the code in files, so that code loaded by a forked child is included."""

    def __init__(self, config):
        directory, patch, parse = tempfile.TemporaryDirectory(), pytest.MonkeyPatch(), CodeObject.__init__
        self.directory, self.is_recording, self.summaries = Path(directory.name), True, []

        def parse_and_record(code_object, *arguments):
            parse(code_object, *arguments)
            for section in code_object.sections if self.is_recording else ():
                if section.executable:
                    code = code_object.read_bytes(section.offset, section.size)
                    (self.directory / f"{hashlib.sha256(code).hexdigest()}.{code_object.target.name}").write_bytes(code)

        patch.setattr(CodeObject, "__init__", parse_and_record)
        config.add_cleanup(patch.undo)
        config.add_cleanup(directory.cleanup)

    def pytest_runtest_setup(self, item):
        self.is_recording = item.get_closest_marker("malformed_code") is None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, nextitem):
        """A failure in teardown is reported under xdist too, unlike one at the end of the session."""
        yield
        if nextitem is None:
            for target in TARGETS.values():
                self.compare_with_objdump(target)

    def compare_with_objdump(self, target):
        paths, encodings = list(self.directory.glob(f"*.{target.name}")), set()
        for path in paths:
            encodings.update(get_decoder(target).split_instructions(path.read_bytes()))
        if encodings and (mismatches := list(find_mismatches(encodings, target))):
            heading = f"Session-wide decoder audit: {len(mismatches)} encodings differ from llvm-objdump."
            pytest.fail("\n".join([heading, *mismatches[:20]]), pytrace=False)
        if encodings:
            self.summaries.append(
                f"{target.name}: llvm-objdump agrees on {len(encodings):,} unique encodings of {len(paths):,} sections"
            )

    def pytest_terminal_summary(self, terminalreporter):
        for line in self.summaries:
            terminalreporter.write_line(line)


def pytest_configure(config):
    config.addinivalue_line("markers", "malformed_code: loads malformed code, which the decoder audit skips")
    if (LLVM22 / "llvm-objdump").exists():
        config.pluginmanager.register(DecoderAudit(config))
