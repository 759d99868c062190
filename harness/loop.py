"""The agent loop."""

from harness.events import RunFinished, RunStarted
from harness.host import Host
from harness.job import Job
from harness.journal import log, queue, runs, steps
from harness.journal.database import Db
from harness.schedule import Schedule
from harness.states import Ending
from harness.steering.safepoint import Steering


async def run_loop(host: Host, job: Job) -> Ending:
    """Work through the plan until it is done or the run is told to end."""
    resumed = await host.journal.read(runs.has_started)
    host.journal.add(steps.recover)
    await host.journal.write(log.append, RunStarted(host.plan.goal, len(host.plan.order), resumed))
    schedule = Schedule(host, job)
    try:
        while True:
            await schedule.prepare()
            async with host.safe_point():
                await schedule.start_due()
            if schedule.busy:
                await schedule.wait()
                continue
            merges = host.steering.merges
            ending = await job.conclude(schedule.early_ending)
            # Whatever arrived while the report was being written still belongs to this run.
            async with host.safe_point():
                quiet = host.steering.merges == merges
                if quiet and await host.journal.write(_finish, ending, host.steering):
                    return ending
    finally:
        await schedule.abandon()
        await job.close()


def _finish(db: Db, ending: Ending, steering: Steering) -> bool:
    if any(map(steering.is_due, queue.queued(db))):
        return False
    runs.set_status(db, ending.status, ending.reason)
    log.append(db, RunFinished(ending.status, ending.reason))
    return True
