"""What the crash test's fork server imports, so that kills land in work and not in imports."""

from tests.preloaded import preload

preload(["harness", "cockpit.cli"], ["pytest", "tests.haul.scenarios"])
