"""Ways to break a promise on purpose. Each patches the product in the loop's process alone."""

import sys

from harness.changes import disk
from harness.changes.spare import SpareCheckout, SpareIndex
from harness.core.states import StepState
from harness.gate import gate
from harness.journal import steps
from harness.journal.task import edits
from harness.reporting import coverage
from harness.steering import client
from harness.task import apply, calls, report, views
from harness.task.checking.checks import Baseline
from harness.task.checking.each_error import ErrorCheck
from harness.task.checking.whole import WholeChecks


def forget_the_queue():
    on_resume("DELETE FROM instructions")


def merge_again_on_resume():
    on_resume("UPDATE instructions SET applied_at = NULL")


def on_resume(*statements):
    reopen = client.reopen

    def tamper(db, plan):
        for statement in statements:
            db.execute(statement)
        reopen(db, plan)

    client.reopen = tamper


def count_skipped_as_done():
    tally = coverage.tally

    def flattering(states):
        done = states[StepState.DONE] + states[StepState.SKIPPED]
        return tally({**states, StepState.DONE: done, StepState.SKIPPED: 0})

    coverage.tally = flattering


def start_over_on_resume():
    def reset(db):
        db.execute("UPDATE steps SET state = 'pending' WHERE state IN ('running', 'done')")

    steps.recover = reset


def retry_unknown_outcomes():
    async def try_again(self):
        return None

    calls.Execution._recover = try_again


def act_before_the_commit():
    held_back = []

    async def admit(self, action, step, key):
        if held_back:  # Each decision is recorded only with the next.
            self._journal.add(gate._decide, *held_back.pop())
        held_back.append((case := self._judge(action, step), key))
        return gate.Decision(True, "", case.paths)

    gate.Gate.admit = admit


def take_finish_on_trust():
    async def no_checks(self, checks, step, view, only_in_view=False):
        return []

    Baseline.compare = no_checks


def apply_without_an_intent():
    edits.intend = lambda *_: None


def keep_half_a_diff():
    async def leave_it(self):
        return []

    apply.Applier._recover = leave_it


def skip_the_combined_checks():
    async def nothing_fails(*_, **__):
        return []

    WholeChecks.run = nothing_fails


def begin_no_round():
    async def no_errors(self):
        return False

    ErrorCheck.next_round = no_errors
    skip_the_combined_checks()


def fail_every_agent_step():
    def refuse(change):
        raise PermissionError(13, "Permission denied", change[0].path)

    disk.write = lambda change: change and refuse(change)


def leave_a_step_out_of_the_table():
    rows = report.report_rows
    report.report_rows = lambda summaries: rows(summaries)[1:]


def undo_only_on_the_record():
    if "undo" in sys.argv:
        apply.reverse = lambda change: []


def skip_the_hooks():
    commit = SpareCheckout.commit
    SpareCheckout.commit = lambda self, updates, message, _: commit(self, updates, message, False)


def forget_the_verdicts():
    on_resume("DROP TRIGGER reviews_no_delete", "DELETE FROM reviews")


def commit_twice():
    commits = {kind: kind.commit for kind in (SpareCheckout, SpareIndex)}

    def twice(self, updates, message, verify):
        made = commits[type(self)](self, updates, message, verify)
        again = ("commit-tree", f"{made.hash}^{{tree}}", "-p", made.hash)
        self.tip = self.git.text(*again, input=message.encode())
        return made._replace(hash=self.tip)

    SpareCheckout.commit = SpareIndex.commit = twice


def keep_the_views():
    views._CLEANER = "read _"


def leave_a_process():
    views._CLEANER += " sleep 60 &"
