"""A contract file with no name, behind a link that each deploy moves."""

import subprocess
import sys

import pytest

from callward import ContractError, Guard


def deploy(folder, link, text="tools: {pay: {effect: write}}"):
    (release := folder / "releases" / "1").mkdir(parents=True)
    (release / "tools.yaml").write_text(text)
    (folder / link).symlink_to(release)
    return folder / link


@pytest.mark.parametrize(
    ("link", "entered"), [("app", "not at all"), ("app", "by a shell"), ("current", "by a service manager")]
)
def test_it_is_refused_and_told_which_name_keeps_its_operations(tmp_path, monkeypatch, link, entered):
    path = deploy(tmp_path, link) / "tools.yaml"
    name = str(path.resolve())
    if entered != "not at all":
        monkeypatch.chdir(path.parent)
        monkeypatch.setenv("PWD", str(path.parent) if entered == "by a shell" else "/")
        path = "tools.yaml"
    with pytest.raises(ContractError, match="needs a `name`") as error:
        Guard.from_file(path, journal=tmp_path / "journal.db")
    assert str(error.value).endswith(f"name: {name!r}")


def test_a_name_lets_it_through(tmp_path):
    with Guard.from_file(deploy(tmp_path, "current", "name: shop") / "tools.yaml", journal=tmp_path / "j.db") as guard:
        assert guard.name == "shop"


def test_a_link_to_somewhere_else_does_not_count(tmp_path):
    deploy(tmp_path, "current")
    (path := tmp_path / "tools.yaml").write_text("tools: {}")
    with Guard.from_file(path, journal=tmp_path / "journal.db") as guard:
        assert guard.name == str(path.resolve())


def test_a_gateway_that_would_be_named_after_such_a_folder_is_refused(tmp_path):
    command = [sys.executable, "-m", "callward", "gateway", "-c", "tools.yaml", "--journal", tmp_path / "journal.db"]
    result = subprocess.run(
        [*command, "--", sys.executable, "-c", ""], cwd=deploy(tmp_path, "current"), input=b"", capture_output=True
    )
    assert (result.returncode, b"needs a `name`" in result.stderr) == (2, True)
