import shlex
import subprocess

import pytest

from tests.needs import need_program


@pytest.fixture
def compile_c(tmp_path):
    """Builds C source, given as a path or as text, and returns the output's path."""

    def compile_c(name, source, *flags):
        if isinstance(source, str):
            text, source = source, tmp_path / f"{name}.c"
            source.write_text(text)
        words = [word for flag in flags for word in shlex.split(str(flag))]
        subprocess.run(
            [need_program("cc", "gcc"), source, "-o", tmp_path / name, *words], check=True
        )
        return tmp_path / name

    return compile_c
