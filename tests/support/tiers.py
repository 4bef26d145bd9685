"""Which tests the quick tier leaves out. A new test is in it unless it needs the database or is marked `slow`."""

# These need the database, and are quick all the same: together they pass through every floor.
MAIN_PATHS = {
    "api/test_routes.py",
    "cells/test_columns.py",
    "control/test_approvals.py",
    "control/test_forks.py",
    "edits/test_adoption.py",
    "nodes/test_steps.py",
    "strategies/test_reading.py",
}
# These need none, but start servers or interpreters of their own, or take seconds.
SLOW_PATHS = (
    "compute/test_chart.py",
    "compute/test_python.py",
    "documents/test_isolation.py",
    "likeness/",
    "local/",
    "models/test_auto_concurrency.py",
    "tools/test_mcp.py",
)


def is_slow(path, fixtures):
    """`path` is relative to the tests' folder."""
    if path.startswith(SLOW_PATHS) or {"fleet", "processes"} & set(fixtures):
        return True
    return "databases" in fixtures and path not in MAIN_PATHS
