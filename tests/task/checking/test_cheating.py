"""A check that is passed by weakening it: what no wildcard grants, and what is flagged."""

import json
from pathlib import Path

import pytest

from harness import Flag, FlagKind
from tests.models.server import Say, Server
from tests.task.agent.kit import DUMP, agent_task, fake, seen
from tests.task.kit import call, events, finish, results, task

STRICT, LOOSE = '{"strict": true}\n', '{"strict": false}\n'
FILES = {
    "pkg/tsconfig.json": STRICT,
    "pkg/check.sh": "true\n",
    "pkg/a.test.ts": "expect(a).toBe(1)\n",
    "pkg/a.ts": "let a\n",
    "pkg/b.ts": "let b\n",
}
CHECKED = {"checks": ("sh pkg/check.sh",), "allow": ("write:pkg/**",)}
NOCHECK = call("write", path="pkg/b.ts", content="// @ts-nocheck\nlet b\n")
FLAG = "flagged: adds 1 suppression (@ts-nocheck) to pkg/b.ts"
both_ways = pytest.mark.parametrize("isolate", [True, False], ids=["in a view", "in place"])


@pytest.fixture(autouse=True)
def _package(project):
    (project / "pkg").mkdir()
    for name, text in FILES.items():
        (project / name).write_text(text)


def write(name, content="# new\n"):
    return call("write", path=name, content=content)


@both_ways
@pytest.mark.parametrize(
    "name", ["pkg/tsconfig.json", "pkg/check.sh", "pkg/a.test.ts", "pkg/.eslintignore"]
)
def test_a_wildcard_does_not_cover_a_part_of_a_check(name, isolate):
    run = task(write(name), isolate=isolate, **CHECKED)
    finish(run)
    assert (Path(name).read_text() if Path(name).exists() else None) == FILES.get(name)
    [denied] = [row for row in run.audit() if row.granted is False]
    assert "changes_a_check" in denied.rules
    assert f"--allow 'write:{name}'" in denied.reason


@both_ways
@pytest.mark.parametrize(
    "settings",
    [
        {"each": ["pkg/tsconfig.json"]},
        {"allow": ("write:pkg/{tsconfig.json,b.ts}",)},
        {"checks": ()},
    ],
    ids=["the step's own", "granted by its path", "no check"],
)
def test_when_a_grant_does_cover_it(settings, isolate):
    run = task(write("pkg/tsconfig.json", LOOSE), isolate=isolate, **CHECKED | settings)
    assert finish(run).status == "candidate_ready"
    assert Path("pkg/tsconfig.json").read_text() == LOOSE
    assert list(run.status().flagged) == ["S01"]


@both_ways
def test_a_step_may_add_a_test_and_go_on_changing_it(isolate):
    drafts = write("pkg/b.test.ts", "expect(b)\nexpect(c)\n"), write("pkg/b.test.ts", "expect(b)\n")
    run = task(*drafts, isolate=isolate, **CHECKED)
    assert finish(run).status == "candidate_ready"
    assert Path("pkg/b.test.ts").read_text() == "expect(b)\n"
    assert not run.status().flagged


@both_ways
def test_the_request_shows_its_flags_and_stays_open_under_a_wildcard(isolate):
    run = task(write("pkg/tsconfig.json", LOOSE), isolate=isolate, approvals="defer", **CHECKED)
    finish(run)
    [request] = run.status().approvals
    assert '# flagged: adds 1 suppression ("strict": false) to pkg/tsconfig.json' in request.detail
    run.approve(request.id)
    assert finish(run).status == "candidate_ready"
    assert Path("pkg/tsconfig.json").read_text() == LOOSE


@both_ways
def test_a_models_repair_cannot_loosen_the_settings_and_the_model_is_told(isolate):
    calls = [("finish", {"summary": "done"}), ("write", write("pkg/tsconfig.json", LOOSE)["args"])]
    with Server(lambda _: Say(calls=[calls.pop(0) if calls else ("finish", {})])) as server:
        run = task(
            model="openai:stand-in",
            base_url=server.url,
            context=16_000,
            isolate=isolate,
            allow=("write:pkg/",),
            final_checks=("grep -q false pkg/tsconfig.json",),
        )
        assert finish(run).status == "blocked"
    assert Path("pkg/tsconfig.json").read_text() == STRICT
    assert [row.step for row in run.audit() if "changes_a_check" in row.rules] == ["S02"]
    assert "flagged for review" in server.requests[0].text


def test_an_agent_is_held_to_the_same():
    loosen = ["write", "pkg/tsconfig.json", LOOSE]
    assert finish(agent_task(fake([loosen]), "pkg/a.ts", **CHECKED)).status == "blocked"
    assert Path("pkg/tsconfig.json").read_text() == STRICT

    run = agent_task(fake([["write", "{file}", "// @ts-nocheck\n"], DUMP]), "pkg/a.ts", **CHECKED)
    finish(run)
    assert run.select("flagged") == ["S01"]
    assert "flagged for review" in seen("pkg/a.ts")["prompts"][0]


@both_ways
def test_a_flagged_step_is_counted_everywhere_and_comes_first(isolate, cockpit):
    Path("pkg/a.ts").write_text("// @ts-nocheck\n")  # It is not this step that adds it.
    each = ["pkg/a.ts", "pkg/b.ts"]
    run = task(write("{file}", "// @ts-nocheck\nlet c\n"), each=each, isolate=isolate, **CHECKED)
    assert finish(run).status == "candidate_ready"

    flag = Flag(FlagKind.SUPPRESSION, "pkg/b.ts", 1, "@ts-nocheck")
    assert run.status().flagged == {"S02": (flag,)}
    assert [(c.step.id, c.flags) for c in run.changes()] == [("S02", (flag,)), ("S01", ())]
    assert run.diff().startswith(f"# S02 pkg/b.ts: flagged\n# {FLAG}\n")
    assert results(run) == {"pkg/a.ts": "changed", "pkg/b.ts": "flagged"}
    assert "1 step flagged" in run.report()
    assert events(run, "step_finished")[-1].reason == FLAG
    assert "2 done; 1 flagged" in cockpit("status").stdout
    [shown] = json.loads(cockpit("status", "--json").stdout)["flagged"]["S02"]
    assert shown == {"kind": "suppression", "path": "pkg/b.ts", "count": 1, "marker": "@ts-nocheck"}

    assert run.reject("mend the types", "flagged").steps == ["S02"]
    assert run.status().flagged == {}


def test_a_flag_stays_through_a_recheck_until_it_is_mended():
    run = task(NOCHECK, **CHECKED)
    finish(run)
    Path("pkg/b.ts").write_text("// @ts-nocheck\nlet b = 1\n")
    run.recheck("all")
    assert run.select("flagged") == ["S01"]
    Path("pkg/b.ts").write_text("let b = 1\n")
    run.recheck("all")
    assert run.select("flagged") == []
