"""Tasks over many files: their reports, undo and redo."""

import shutil
import subprocess
from collections import Counter

import pytest

from harness.task.proposers.base import Propose
from tests.task.kit import (
    ANYWHERE,
    CHECK,
    CONFIG,
    FIXED,
    call,
    events,
    finish,
    kill_at,
    results,
    task,
    tree,
)

EDIT = call("edit", path="{file}", old="30", new="5")
OWN = ("write:{file}",)


class Guided:
    """Sets the timeout to the last word of the latest guidance, or to 5."""

    async def propose(self, seen):
        new = seen.guidance[-1].split()[-1] if seen.guidance else "5"
        if seen.turns:
            return Propose("finish")
        return Propose("edit", {"path": seen.file, "old": "30", "new": new})


def test_two_hundred_files_steered_halfway_are_reported_truly_and_undone(project, configs):
    configs(eu=100, legacy=40, us=60)
    (project / "us/007.json").write_text(FIXED)
    (project / "us/008.json").write_text(CONFIG.replace(": 3\n", ": 0\n"))
    before = tree(project)
    run = task(
        call("edit", path="{file}", old="30", new="5"),
        each=["*/*.json"],
        allow=OWN,
        checks=(CHECK,),
    )
    run.steer("skip legacy", at=100)
    ended = finish(run)

    told, after = results(run), tree(project)
    assert (ended.status, ended.reason[:14]) == ("blocked", "2 steps failed")
    assert Counter(told.values()) == {"changed": 158, "skipped": 40, "failed": 2}
    assert (told["us/007.json"], told["us/008.json"]) == ("failed", "failed")
    for name, result in told.items():
        assert (result == "skipped") == name.startswith("legacy/")
        edited = result == "changed" or name == "us/008.json"
        data, mode = before[name]
        assert after[name] == (data.replace(b"30", b"5") if edited else data, mode)
    assert run.verify() == []

    undone = run.undo()
    assert (len(undone.restored), undone.refused) == (159, {})
    assert tree(project) == before
    assert Counter(results(run).values()) == {"undone": 159, "skipped": 40, "failed": 1}
    assert (run.status().status, run.report("patch"), run.verify()) == ("undone", "", [])


def test_a_step_may_write_its_own_file_only(project, configs):
    configs(a=2)
    (project / "a/000.json").write_text(FIXED)
    run = task(call("write", path="a/000.json", content=FIXED), each=["a"], allow=OWN)
    finish(run)
    assert results(run) == {"a/000.json": "unchanged", "a/001.json": "denied"}


def test_the_patch_is_the_whole_change_even_from_a_subfolder(project, tmp_path, configs):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    configs(a=4)
    (project / "wide.txt").write_bytes("one\r\n".encode("utf-16"))
    before = tree(project)
    run = task(
        call("edit", path="a/001.json", old="30", new="6"),
        call("edit", path="a/001.json", old="6", new="5"),
        call("edit", path="wide.txt", old="one", new="two"),
        call("move", path="a/002.json", to="b/c/新 name.json"),
        call("delete", path="a/000.json"),
        call("write", path="empty", content=""),
        allow=ANYWHERE,
    )
    finish(run)
    after, patch = tree(project), run.report("patch")
    run.undo()
    assert tree(project) == before
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch.encode(), check=True)
    assert tree(project) == after


def test_restore_failed_puts_a_failed_steps_files_back(project, configs):
    configs(a=2)
    broken = CONFIG.replace(": 3\n", ": 0\n")
    (project / "a/001.json").write_text(broken)
    run = task(EDIT, each=["a"], allow=OWN, checks=(CHECK,), restore_failed=True)
    assert finish(run).reason.endswith("its files were put back")
    assert [path.read_text() for path in sorted(project.glob("a/*"))] == [FIXED, broken]
    assert "001.json" not in run.report("patch")


def test_running_out_of_turns_fails_one_step_of_many(configs):
    configs(a=2)
    ended = finish(task(*[call("read", path="{file}")] * 3, each=["a"], max_turns=2))
    assert (ended.status, ended.counts["failed"]) == ("blocked", 2)


def test_the_final_check_runs_once_after_all_steps(project, configs):
    configs(a=3)
    final = "grep -l ': 5' a/* | wc -l >> ../seen; echo not yet; exit 1"
    run = task(EDIT, each=["a"], allow=OWN, final_checks=(final,))
    assert finish(run).reason.startswith("check failed: not yet")
    assert (project.parent / "seen").read_text().split() == ["3"]


def test_a_step_is_checked_again_if_a_later_one_changes_its_file(project, configs):
    class Spoiling(Guided):
        async def propose(self, seen):
            if seen.file == "a/001.json" and len(seen.turns) == 1:
                return Propose("write", {"path": "a/000.json", "content": "timeout : 5,"})
            return await super().propose(seen)

    configs(a=2)
    ended = finish(task(each=["a"], allow=ANYWHERE, checks=(CHECK,)), proposer=Spoiling())
    assert (ended.status, ended.counts["done"]) == ("blocked", 2)
    assert "retry rule changed" in ended.reason


def test_undo_takes_some_steps_refuses_a_changed_file_and_names_what_lasts(project, configs):
    configs(a=3)
    touch = call("shell", command="touch {file}.seen", unconfined=True)
    run = task(EDIT, touch, each=["a"], allow=(*OWN, "shell:touch *"))
    finish(run)
    (project / "a/001.json").write_text("mine")
    assert run.verify() == ["a/001.json has been changed since the run wrote it"]

    undone = run.undo("000.json, 001.json")
    assert undone.restored == ["a/000.json"]
    assert undone.refused == {"a/001.json": "it has been changed since"}
    assert [line.split()[-1] for line in undone.lasting] == ["a/000.json.seen", "a/001.json.seen"]
    assert (project / "a/001.json").read_text() == "mine"
    assert b": 5" in (project / "a/002.json").read_bytes()

    (project / "a/000.json.seen").unlink()
    finish(run)
    assert results(run)["a/000.json"] == "undone"
    assert not (project / "a/000.json.seen").exists()


def test_steps_in_flight_together_lose_no_edit_of_a_file_that_they_share(project, configs):
    configs(a=16)
    (project / "log").write_text("end\n")
    entry = call("edit", path="log", old="end", new="{file}\nend")
    run = task(entry, each=["a"], allow=ANYWHERE, jobs=8)
    done = {step.source for step in finish(run).steps if step.state == "done"}
    assert done
    assert set((project / "log").read_text().split()) == {*done, "end"}
    run.undo()
    assert (project / "log").read_text() == "end\n"


def test_undo_keeps_what_a_person_changed_between_two_edits(project, configs):
    class Interrupted(Guided):
        async def propose(self, seen):
            if len(seen.turns) != 1:
                return await super().propose(seen)
            (project / seen.file).write_text(FIXED + "// mine\n")
            return Propose("edit", {"path": seen.file, "old": "5", "new": "6"})

    configs(a=1)
    run = task(each=["a"], allow=OWN)
    finish(run, proposer=Interrupted())
    assert not run.undo().refused
    assert (project / "a/000.json").read_text() == CONFIG + "// mine\n"


def test_a_fresh_checkout_is_noticed_and_gets_the_edits_without_a_turn(project, tmp_path, configs):
    configs(a=3)
    shutil.copytree(project / "a", tmp_path / "clean")
    run = task(EDIT, each=["a"], allow=OWN)
    finish(run)
    after, proposals = tree(project), len(events(run, "proposal"))
    shutil.copytree(tmp_path / "clean", project / "a", dirs_exist_ok=True)

    assert run.missing_edits() == ["a/000.json", "a/001.json", "a/002.json"]
    assert "edits are missing" in finish(run).reason
    run.reapply()
    assert (tree(project), run.missing_edits()) == (after, [])
    assert finish(run).status == "candidate_ready"
    assert len(events(run, "proposal")) == proposals


def test_a_redo_brings_the_earlier_files_under_later_guidance(project, configs):
    configs(a=200)
    before = tree(project)
    run = task(each=["a"], allow=OWN)
    run.steer("the timeout should be 7", at=120)
    run.steer("redo before #1", at=120)
    ended = finish(run, proposer=Guided())

    assert (ended.status, ended.counts["done"]) == ("candidate_ready", 200)
    assert [step.attempts for step in ended.steps] == [2] * 120 + [1] * 80
    for step in ended.steps:
        assert (project / step.source).read_bytes() == before[step.source][0].replace(b"30", b"7")
    assert "no guidance" not in run.report()
    run.undo()
    assert tree(project) == before


def test_a_redo_that_fails_puts_the_earlier_result_back(project, configs):
    configs(a=1)
    run = task(each=["a"], allow=OWN, checks=(CHECK,))
    finish(run, proposer=Guided())
    run.steer("the timeout should be 7")
    run.steer("redo all")
    [step] = finish(run, proposer=Guided()).steps
    assert (step.state, (project / step.source).read_text()) == ("done", FIXED)
    assert [attempt.state for attempt in run.attempts(step.id)] == ["done", "failed"]
    assert run.verify() == []
    run.undo()
    assert (project / step.source).read_text() == CONFIG


@pytest.mark.parametrize("obstacle", ["changed since", "denied"])
def test_a_redo_leaves_a_file_that_it_may_not_restore(obstacle, project, configs):
    configs(a=1)
    run = task(EDIT, each=["a"], allow=OWN)
    finish(run)
    if obstacle == "denied":
        run.configure(allow=())
    else:
        (project / "a/000.json").write_text("mine")
    before = tree(project)
    run.steer("redo all")
    [step] = finish(run).steps
    assert (step.state, tree(project)) == ("done", before)
    assert obstacle in step.reason


@pytest.mark.parametrize("moment", [1, 2, 3, 4])
def test_a_kill_during_a_redo_loses_neither_attempt(moment, project, configs):
    configs(a=1)
    run = task(EDIT, each=["a"], allow=OWN, checks=(CHECK,))
    finish(run)
    patch = run.report("patch")
    run.steer("redo all")
    kill_at(run, moment)

    assert run.status().counts["done"] == 1
    assert (run.report("patch"), results(run)) == (patch, {"a/000.json": "changed"})
    assert run.missing_edits() == []
    ended = finish(run)
    assert (ended.status, (project / "a/000.json").read_text()) == ("candidate_ready", FIXED)
    assert [attempt.state for attempt in run.attempts(ended.steps[0].id)] == ["done", "done"]
    run.undo()
    assert (project / "a/000.json").read_text() == CONFIG
