import re
import shutil
import signal

from harness import Run, Settings
from tests.tui.terminal import Terminal

CTRL_C = "\x03"


def can_answer(terminal, title):
    """The answers' keys turn bold once the request hears them."""

    def bold():
        for y, line in enumerate(terminal.screen.display):
            if (x := line.find("y approve once")) >= 0:
                return terminal.screen.buffer[y][x].bold
        return False

    terminal.until(lambda: title in terminal.view and bold())


def test_steer_close_the_terminal_attach_again_and_stop(docs):
    with Terminal("run", "Why did checkout fail?", "docs", "--at", 2, "pause") as terminal:
        terminal.sees("‖ paused")
        terminal.send("跳过 marketing")
        terminal.sees("would skip 2: S03, S04")
        terminal.send("\r\x1b[200~be brief\rname the team\x1b[201~\r")
        terminal.sees("#3 applied")
        terminal.hang_up()
    run = Run.open()
    assert run.status().status == "paused"
    assert run.instruction(3).text == "be brief\nname the team"

    with Terminal("attach") as terminal:
        terminal.sees("‖ paused", "skip #2", "#2 skipped 2")
        terminal.send(CTRL_C)
        terminal.sees("The run is still going")
        terminal.send("s")
        assert terminal.exit_code() == 4
        terminal.sees("stopped", "report.md")


def test_the_screen_ends_with_its_terminal_though_hang_ups_were_being_ignored(paused):
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with Terminal("attach") as terminal:
            terminal.sees("‖ paused")
            terminal.hang_up()
    finally:
        signal.signal(signal.SIGHUP, usual)
    assert terminal.process.returncode == -signal.SIGHUP


def test_questions_the_screen_and_its_news_reach_the_terminal_when_errors_go_to_a_file(
    docs, project
):
    settings = Settings(notify="true")
    with Run.research("Why\x07 did checkout fail?", ["docs"], settings=settings, folder="a") as run:
        run.steer("pause", at=1)
    shutil.copytree("a", "b")
    with Terminal("resume", "--run", "b", errors="err.log") as terminal:
        terminal.sees("command that notifies: true", "Trust it?")
        terminal.send("y\r")
        terminal.sees("‖ paused")
        terminal.send("/stop\r")
        news = rb"\x1b]9;cockpit: stopped[^\x07]*Why\\x07 did checkout fail\?\x07"
        terminal.until(lambda: re.search(news, terminal.raw))
        terminal.send(CTRL_C)
        assert terminal.exit_code() == 4
    assert (project / "err.log").read_text() == ""


def test_the_screen_has_the_keyboard_after_a_list_was_piped_in(project):
    (project / "a.txt").write_text("x")
    (project / "script.jsonl").write_text('{"tool": "read", "args": {"path": "{file}"}}')
    do = ("do", "Look", "--each", "-", "--script", "script.jsonl")
    with Terminal(*do, piped="ls *.txt") as terminal:
        terminal.sees("S01", "candidate")
        terminal.send(CTRL_C)
        assert terminal.exit_code() == 0
    assert b"\x1b[?1049h" in terminal.raw  # It was the screen, and not the headless output.


def test_approve_one_request_and_deny_another_with_a_reason(task, project):
    run = task("a.txt", "b.txt").detach()
    with Terminal("attach") as terminal:
        can_answer(terminal, "+++ a.txt")
        assert re.search(rb"\x1b]2;[^\x07]*needs you", terminal.raw)
        assert b"\x07" in re.sub(rb"\x1b][^\x07]*\x07", b"", terminal.raw)
        terminal.send("y")
        can_answer(terminal, "+++ b.txt")
        terminal.send("rany day but today\r")
        terminal.sees("✗ blocked")
        terminal.send(CTRL_C)
        assert terminal.exit_code() == 3
    assert [(project / name).read_text() for name in ("a.txt", "b.txt")] == ["new\n", "old\n"]
    assert [row.reason for row in run.audit() if row.granted is False] == ["any day but today"]


def test_the_plan_is_edited_in_the_editor_on_a_screen_without_colour(paused):
    with Terminal("attach", NO_COLOR="1", VISUAL="sed -i.old /^-.S04/d") as terminal:
        terminal.sees("‖ paused")
        terminal.send("\te")
        terminal.sees("– S04", "skipped 1: S04")
        assert not re.search(rb"\x1b\[(\d+;)*([34][0-8]|9\d)[;m]", terminal.raw)


def test_the_cursor_shows_without_colour_and_a_move_repaints_only_its_rows(paused):
    def is_chosen(step):
        [y] = [y for y, line in enumerate(terminal.screen.display) if step in line[:10]]
        return terminal.screen.buffer[y][10].reverse

    with Terminal("attach", NO_COLOR="1") as terminal:
        terminal.sees("‖ paused")
        terminal.send("\t")
        terminal.sees("e edit plan", " 2 of 6 ")
        terminal.send("k")  # By its end, the repainting for the focus is over too.
        terminal.sees(" 1 of 6 ")
        terminal.until(lambda: is_chosen("S01"))
        terminal.raw = b""
        terminal.send("j")
        terminal.until(lambda: is_chosen("S02") and not is_chosen("S01"))
        terminal.sees(" 2 of 6 ")
        assert b"S04" not in terminal.raw


def test_keys_with_no_pause_between_them_correct_the_cells_that_they_were_meant_for(project, runs):
    (project / "a.txt").write_text("Ohio law governs. It was signed on 1 May 1999.")
    (project / "b.txt").write_text("Iowa law governs. It was signed on 2 June 1998.")
    run = Run.research("Which law governs? [place]", ["*.txt"], ask=["When was it signed? [date]"])
    run.start().wait()
    before = [cell.values for cell in run.row("S02").cells]
    to_the_table, right, down = "\x1b[Z3", "\x1b[C", "\x1b[B"
    with Terminal("attach") as terminal:
        terminal.sees("candidate")
        terminal.send(
            f"{to_the_table}\reUtah\r{right}e3 march 2001\rvor later\r{CTRL_C}"
            f"{down}\rxa draft\r{CTRL_C}{CTRL_C}"
        )
        assert terminal.exit_code() == 0
    assert [cell.answer for cell in run.row("S01").cells] == ["Utah", "2001-03-03 (or later)"]
    assert [cell.values for cell in run.row("S02").cells] == before
    assert run.row("S02").exclusion.note == "a draft"
    assert run.verify() == []


def test_keys_with_no_pause_between_them_pass_through_every_kind_of_dialog(finished, project):
    (project / "out.csv").write_text("mine")
    with Terminal() as terminal:
        terminal.sees("Why did checkout fail?")
        terminal.send("\r/help\rq/export out.csv\rr\x1b[Z3fS05\rcq\rxnot ours\r" + CTRL_C + CTRL_C)
        assert terminal.exit_code() == 0
    assert "b-outage.md" in (project / "out.csv").read_text()
    assert finished.row("S05").exclusion.note == "not ours"


def test_keys_typed_ahead_never_answer_a_request(task, project):
    run = task("a.txt", "b.txt").detach()
    with Terminal("attach") as terminal:
        can_answer(terminal, "+++ a.txt")
        terminal.send("nyyay\r\x1b[C\r" + CTRL_C + "\x0fyay" + CTRL_C + "over")
        terminal.sees("› over")
    assert [row.granted for row in run.audit() if row.decided_by] == [False]
    assert (project / "b.txt").read_text() == "old\n"
