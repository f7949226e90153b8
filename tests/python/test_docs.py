"""The code in the README and the manual runs, and their links lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path

import orthon  # noqa: F401  (it loads the library)
import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# What the fragments take as given.
NAMES = """
import numpy, orthon, threadpoolctl, torch
n = 70
b = numpy.random.default_rng(0).standard_normal((n, n))
a = b @ b.T + numpy.eye(n)
optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)])
"""


def blocks(language):
    pattern = re.compile(f"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [code for page in PAGES for code in pattern.findall(page.read_text())]


def test_python():
    """In a process of its own, as some patch PyTorch for good."""
    torch = pytest.importorskip("torch")
    pytest.importorskip("threadpoolctl")
    program = "".join(NAMES + code for code in blocks("python"))
    program = program if torch.cuda.is_available() else program.replace('"cuda"', '"cpu"')
    assert "quickest" in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_c(tmp_path):
    """Each is the body of a main, and prints only if it fails."""
    maps = Path("/proc/self/maps").read_text().splitlines()
    (library,) = {line.split()[-1] for line in maps if "/liborthon.so" in line}
    for code in blocks("c"):
        source = f"#include <orthon.h>\n#include <stdio.h>\nint main(void) {{\n{code}}}\n"
        flags = ["-Wall", "-Werror", f"-I{ROOT}/include", f"-Wl,-rpath,{Path(library).parent}"]
        command = ["cc", *flags, "-xc", "-", "-xnone", library, "-o", tmp_path / "main"]
        subprocess.run(command, input=source, text=True, check=True)
        assert subprocess.check_output(tmp_path / "main") == b""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        headings = re.findall("^#+ (.*)", target.read_text().lower(), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], target
