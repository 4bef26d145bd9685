"""Figures as a table and a plot: the median of the rounds, with the lowest and the highest."""

from pathlib import Path
from statistics import median

from matplotlib.figure import Figure

from .plan import Figures

# The most that Perdure's figure should be.
GOALS = {
    "wall_over_ideal_32": 1.05,
    "wall_over_ideal_256": 1.05,
    "cpu_over_loop": 0.75,
    "cpu_growth": 1.2,
    "memory_growth": 1.3,
    "large_worker_mb": 400,
    "batch_mb": 400,
    "large_bytes_per_item": 3000,
    "large_takeover_seconds": 5,
    "starved_runs": 0,
    "status_p95_ms": 100,
    "items_p95_ms": 100,
    **{f"page_by_{kind}_ms": 300 for kind in ("state", "value", "words", "sorted")},
    **{
        f"grid_{act}_ms": 1000
        for act in ("open", "search", "broad_search", "sort", "counts", "filter", "cell", "correct")
    },
    "idle_streams_cpu_percent": 5,
    **{f"{shape}_growth": 12 for shape in ("subplan", "chain", "side_by_side", "where", "wake")},
    "sifted_batch_calls": 1,
    "far_actions_over_calls": 2.5,
    "far_deciding_seconds": 1,
    "first_call_seconds": 3,
    "million_seconds": 24,
    **{f"million_{process}_mb": 250 for process in ("server", "parser", "together")},
    **{f"export_{way}_more_mb": 100 for way in ("csv", "parquet", "xlsx", "score", "diff", "write_table")},
    "added_tokens": 150,
    "agent_cpu_over_langgraph": 1,
    **{f"agent_{what}": 0 for what in ("finished_calls_paid_again", "actions_repeated", "checkpoints_left")},
}
PLOTTED = {
    "cpu_over_loop": "CPU over the stock loop,\nPostgres included",
    "wall_over_ideal_32": "Wall time over the ideal,\n32 in flight",
    "wall_over_ideal_256": "Wall time over the ideal,\n256 in flight",
    "finished_calls_paid_again": "Finished calls paid again\nafter kill -9",
}


def _short(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(figures: Figures) -> str:
    lines = []
    for figure, contenders in figures.items():
        for name, values in contenders.items():
            spread = f"{_short(min(values))} to {_short(max(values))}" if len(values) > 1 else ""
            goal = GOALS.get(figure) if name == "perdure" else None
            verdict = "" if goal is None else f"goal {goal}: {'met' if median(values) <= goal else 'MISSED'}"
            lines.append(f"  {figure:37}{name:21}{_short(median(values)):>8}  {spread:18}{verdict}".rstrip())
    return "\n".join(lines)


def plot(figures: Figures, path: Path) -> None:
    shown = [figure for figure in PLOTTED if figure in figures]
    if not shown:
        return
    picture = Figure(figsize=(1.6 + 2.6 * len(shown), 3), layout="constrained")
    panels = picture.subplots(1, len(shown), sharey=True, squeeze=False)[0]
    for panel, figure in zip(panels, shown, strict=True):
        for name, values in figures[figure].items():
            middle, colour = median(values), "#1f6feb" if name == "perdure" else "#aab2bd"
            spread = [[middle - min(values)], [max(values) - middle]] if len(values) > 1 else None
            panel.bar_label(panel.barh(name, middle, xerr=spread, color=colour), [_short(middle)], padding=3)
        panel.set_title(PLOTTED[figure], fontsize=10, loc="left")
        panel.margins(x=0.25)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    picture.savefig(path, dpi=150)
