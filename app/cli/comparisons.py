"""What `perdure score` and `perdure diff` print."""

from ...core.spec.jsons import show
from ...core.spec.resources.comparisons import Diff, Score, Tally
from .output import amounts, columns, one_line


def _value(value: object) -> str:
    return "(empty)" if value is None else one_line(show(value), 80)


def _tallies(title: str, tallies: dict[str, Tally]) -> list[tuple[str, ...]]:
    header = (title, *(name.replace("_", " ").upper() for name in Tally.model_fields))
    return [header, *((one_line(name), *(f"{n:,}" for _, n in tally)) for name, tally in tallies.items())]


def score_lines(score: Score, limit: int) -> list[str]:
    by_field, by_state = _tallies("FIELD", score.by_field | {"(all)": score.total}), _tallies("STATE", score.by_state)
    lines = [f"Scored {score.rows:,} rows of '{score.step}'.", ""]
    lines += columns([*by_field, ("",) * len(by_field[0]), *by_state])
    asides = {
        "Unproven cells whose claim was right": score.right_but_unproven,
        "Not scored, since their item has no result": score.without_result,
        "Not scored, since they name no item, or the same as another row": score.unmatched,
    }
    if told := [f"{what}: {count:,}" for what, count in asides.items() if count]:
        lines += ["", *told]
    if listed := score.mistakes[:limit]:
        rows = [
            (one_line(m.key, 60), one_line(m.field), m.verdict, m.state, *map(_value, (m.value, m.gold)))
            for m in listed
        ]
        lines += ["", *columns([("KEY", "FIELD", "VERDICT", "STATE", "MODEL", "GOLD"), *rows])]
    more = score.total.wrong + score.total.missed + score.total.invented - len(listed)
    if more:
        lines.append(f"{more:,} more. --limit lists them.")
    return lines


def diff_lines(diff: Diff, before: str, after: str) -> list[str]:
    rows = [
        (
            one_line(change.step),
            one_line(change.key, 60),
            one_line(change.field),
            f"{_value(change.before)} [{change.state_before}]",
            f"{_value(change.after)} [{change.state_after}]",
        )
        for change in diff.changes
    ]
    lines = [*columns([("STEP", "KEY", "FIELD", before, after), *rows]), ""] if rows else []
    more = " --limit lists more of them." if diff.changed > len(rows) else ""
    lines += [f"{diff.changed:,} of {diff.compared:,} cells differ.{more}", *map(one_line, diff.differences)]
    return [*lines, f"{before}: {amounts(diff.usage_before)}", f"{after}: {amounts(diff.usage_after)}"]
