"""Which tables of a run hold the same rows, under the same keys."""

from ..spec.expressions import bare
from ..spec.large_results import step_named_by
from ..store.records import StepRecord
from .snapshot import Snapshot


def origin_of_rows(snapshot: Snapshot, step: StepRecord) -> str:
    """The input, step or expression that gave the rows in the first place."""
    first = snapshot.first_of_chain(step).spec
    return step_named_by(bare(first.for_each)) if first.for_each else first.id
