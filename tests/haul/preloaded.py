"""What the crash test's fork server imports, so that kills land in work and not in imports."""

from harness.models import waiting
from harness.models.batches import collector
from tests.preloaded import preload

preload(["harness", "cockpit.cli"], ["pytest", "tests.haul.scenarios"])
waiting.SHORTEST_PAUSE = collector.SHORTEST_PAUSE = 0.05  # Nor should time go on sleep.
