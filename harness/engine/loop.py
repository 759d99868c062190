"""The agent loop."""

from contextlib import suppress

from harness.core.current import Current
from harness.core.folder import RunFolder
from harness.core.states import Ending, Parked
from harness.engine.job import Job
from harness.engine.safepoint import SafePoint
from harness.engine.schedule import Schedule
from harness.events import RunFinished, RunStarted
from harness.journal import acceptance, log, queue, runs, steps
from harness.journal.database import Db
from harness.journal.writer import Journal
from harness.models.batches.batching import Batches


async def run_loop(
    job: Job,
    journal: Journal,
    current: Current,
    safe_point: SafePoint,
    batches: Batches,
    folder: RunFolder,
) -> Ending:
    """Work through the plan until it is done or the run is told to end."""
    resumed = await journal.read(log.last_of, RunStarted) > 0
    journal.add(steps.recover)
    await journal.write(log.append, RunStarted(current.plan.goal, len(current.plan.order), resumed))
    safe_point.hold_for_unseen_steps()
    await batches.recover()
    schedule = Schedule(job, journal, current, safe_point, batches, folder)
    try:
        while True:
            await schedule.prepare()
            async with safe_point.hold():
                await schedule.start_due()
                is_seeking = job.seek_steps()
            if schedule.busy or is_seeking:
                await schedule.wait()
                continue
            with suppress(Parked):
                return await _end(job, journal, current, safe_point, schedule.early_ending)
    finally:
        await schedule.abandon()
        await job.close()


async def _end(
    job: Job, journal: Journal, current: Current, safe_point: SafePoint, early: Ending | None
) -> Ending:
    """Write the report and end the run, or raise `Parked` if more work arrives meanwhile."""
    revision = current.plan.revision
    ending = await job.conclude(early)
    safe_point.refresh_plan_file()
    while True:
        async with safe_point.hold():
            if current.plan.revision != revision or (current.paused and not current.ending):
                raise Parked("the run goes on")
            if journal.read_now(job.must_conclude_again):
                raise Parked("the report is out of date")
            if await journal.write(_finish, ending, job, safe_point):
                return ending


def _finish(db: Db, ending: Ending, job: Job, safe_point: SafePoint) -> bool:
    """Record the ending, unless a client has just written something more."""
    if any(map(safe_point.is_due, queue.queued(db))) or job.must_conclude_again(db):
        return False
    safe_point.end_review(db)
    runs.set_status(db, ending.status, ending.reason, ending.cause)
    acceptance.settle(db)
    log.append(db, RunFinished(ending.status, ending.reason))
    return True
