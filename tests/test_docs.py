"""The examples in the README, the manual and the docstrings run."""

import doctest
import inspect
import re
import shlex
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

import eigenspace
from eigenspace.cli import main

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_on_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    iris = load_iris(as_frame=True)
    flowers = iris.data.set_axis(["sepal_length", "sepal_width", "petal_length", "petal_width"], axis=1)
    flowers.assign(species=iris.target_names[iris.target]).to_csv("flowers.csv", index=False)
    names = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        for line in re.findall(r"^eigenspace (.*)", code, re.MULTILINE) if language == "sh" else ():
            assert main(shlex.split(line, comments=True)) == 0, line


@pytest.mark.parametrize("name", [name for name in eigenspace.__all__ if name[0].isupper()])
def test_the_example_in_a_docstring_prints_what_it_says(name):
    example = doctest.DocTestParser().get_doctest(
        inspect.getdoc(getattr(eigenspace, name)), {}, name, None, 0
    )
    results = doctest.DocTestRunner().run(example)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize("name", eigenspace.__all__)
def test_every_public_name_has_a_docstring_and_a_signature_that_help_can_show(name):
    public = getattr(eigenspace, name)
    members = {name: public} | {key: getattr(public, key) for key in dir(public) if not key.startswith("_")}
    assert [key for key, member in members.items() if not inspect.getdoc(member)] == []
    # Annotations are evaluated here, so one that only the type checker can see raises NameError.
    assert all(str(inspect.signature(member)) for member in filter(inspect.isfunction, members.values()))


def test_ci_runs_the_test_command_of_the_readme():
    (command,) = re.findall(r"^python3 .*pytest.*$", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text("utf-8")
