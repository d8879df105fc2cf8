import re
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient

from tests.scenes import ROOT

PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_snippets_of_a_page_run(page, tmp_path):
    program = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_a_notebook_runs_and_draws(path, tmp_path):
    notebook = NotebookClient(nbformat.read(path, 4), timeout=900).execute(cwd=tmp_path)
    nbformat.write(notebook, tmp_path / path.name)
    assert "image/png" in str(notebook.cells)
