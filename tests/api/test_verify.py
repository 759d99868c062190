"""`verify` reads only what the gate would, whatever a run's folder says."""

import json
import shutil

import pytest

from harness import Run, Settings

TEXT = "The pump failed on Monday.\n"


def researched(file):
    file.write_text(TEXT)
    return Run.research("Why did the pump fail?", [file])


def written(file):
    script = file.with_name("script")
    write = {"tool": "write", "args": {"path": str(file), "content": TEXT}}
    script.write_text(json.dumps(write) + "\n")
    return Run.task(
        "Fix", script=script, settings=Settings(allow=(f"write:{file}",), isolate=False)
    )


@pytest.mark.parametrize("plan", [researched, written])
def test_a_copied_run_has_a_file_outside_read_only_on_trust(project, tmp_path, monkeypatch, plan):
    with plan(outside := tmp_path / "outside.txt") as run:
        run.start().wait()
        assert run.verify() == []
    monkeypatch.chdir(shutil.copytree(project, project.with_name("copy")))
    with Run.open() as copy:
        (copy.folder.path / "origin").unlink()
        [refused] = copy.verify()
        assert "outside.txt was not checked" in refused and copy.verify(trust=True) == []
        outside.write_text("Other words.\n")
        assert copy.verify() == [refused] and "changed" in copy.verify(trust=True)[0]
        assert not (copy.folder.path / "origin").exists()


@pytest.mark.parametrize("plan", [researched, written])
def test_a_link_put_in_place_of_a_file_is_not_followed_to_a_secret(project, plan):
    (secret := project / "id_rsa").write_text("> hidden words\n")
    with plan(project / "a.txt") as run:
        run.start().wait()
        for file in (project / "a.txt", run.folder.report):
            file.unlink()
            file.symlink_to(secret)
        problems = " ".join(run.verify())
    assert "a.txt was not checked" in problems and "report.md cannot be read" in problems
    assert "hidden" not in problems
