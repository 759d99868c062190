import subprocess


def test_steps_are_shown_rejected_mended_and_committed(cockpit, data, project, rewrite):
    for command in ("init", "config user.name A", "config user.email a@b", "add .", "commit -m 1"):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    cockpit(*rewrite, "--allow", "write:{file}")

    shown = cockpit("diff", "a.txt").stdout
    assert shown == "# S01 a.txt: changed\n--- a.txt\n+++ a.txt\n@@ -1 +1 @@\n-old\n+new\n"
    (project / "a.txt").write_text("mine \x1b[2J\n")
    refused = cockpit("reject", "all", "--reason", "shorter")
    assert refused.returncode == 3
    assert "restored b.txt\nS01: a.txt: it has been changed since" in refused.stdout
    assert "took in your edit of a.txt" in cockpit("recheck").stdout
    assert "+mine \\x1b[2J" in cockpit("diff").stdout

    accepted = data("accept", "--branch", "work")
    assert ([c["step"] for c in accepted["commits"]], accepted["passed_over"]) == (["S01"], ["S02"])
    assert [(row["step"], row["review"]) for row in data("diff")] == [
        ("S01", "accepted"),
        ("S02", "rejected"),
    ]


def test_steps_that_only_lack_a_grant_are_not_sent_to_be_redone(cockpit, project, rewrite):
    denied = cockpit(*rewrite, "--isolate")

    assert "next    cockpit resume with the --allow that is needed\n" in denied.stdout
    assert "it needs --allow 'write:{file}'" in denied.stdout
    assert cockpit("resume", "--allow", "write:{file}").returncode == 0


def test_a_hooks_refusal_is_shown_once_and_can_be_skipped(cockpit, project, rewrite):
    for command in ("init", "config user.name A", "config user.email a@b", "add .", "commit -m 1"):
        subprocess.run(["git", *command.split()], check=True, capture_output=True)
    hook = project / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\necho lint failed; echo line 1; exit 1\n")
    hook.chmod(0o755)
    cockpit(*rewrite, "--allow", "write:{file}")

    refused = cockpit("accept", "--commit")
    assert refused.returncode == 3
    assert "S01, S02: not committed: a hook refused: lint failed\nline 1\n" in refused.stdout
    squashed = cockpit("accept", "--branch", "work", "--squash", "--no-verify")
    assert squashed.returncode == 0
    assert "accepted 2 steps, and made 1 commit on work; go to it with `git " in squashed.stdout


def test_a_failed_step_is_shown_and_applied(cockpit, data, project, rewrite):
    check = r"printf 'Error: \033[2J\nDiff\n'; exit 1"
    cockpit(*rewrite, "--isolate", "--allow", "write:{file}", "--check", check)

    shown = cockpit("show", "s1").stdout
    assert "cause   check failed\n" in shown
    assert "  +new\n" in shown
    assert shown.endswith("  Error: \\x1b[2J\n  Diff\n")
    assert data("show", "a.txt")["checks"][0]["problem"] == "Error: \x1b[2J"
    assert "then `cockpit recheck S01`" in cockpit("apply", "S01").stdout
    assert (project / "a.txt").read_text() == "new\n"
