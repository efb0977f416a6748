"""Turns times into the scoreboard: a Markdown table and a chart."""

import statistics
from dataclasses import dataclass
from pathlib import Path

from benchmarks.case import OURS, PEERS

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "build" / "benchmarks"
FIRST_TURNS = FOLDER / "first_turns.tsv"  # how the processes learn of each other's times
TITLES = {
    "numpy": "NumPy",
    "numexpr": "numexpr",
    "blosc2": "blosc2",
    "numba": "numba",
    "jax": "JAX",
    "torch": "torch",
    "pandas": "pandas",
    "bottleneck": "bottleneck",
    "numbagg": "numbagg",
    "polars": "Polars",
    "c": "C",
    "best": "best peer",
}
RIVALS = ("best", "numba", "numexpr")
LOSS = 0.9  # of the best peer's speed
LOSSES_LISTED = 20


@dataclass
class Row:
    name: str
    seconds: dict[str, float]  # by library, and "yardstick"
    yardstick: str | None
    bytes: int | None

    def speed_over(self, rival, ours="arrexpr"):
        """How many times as fast as `rival` arrexpr is, or None if either was not timed."""
        rivals = PEERS if rival == "best" else (rival,)
        times = [self.seconds[name] for name in rivals if name in self.seconds]
        return min(times) / self.seconds[ours] if times and ours in self.seconds else None


def mean_speed(rows, rival, ours="arrexpr"):
    ratios = [ratio for row in rows if (ratio := row.speed_over(rival, ours))]
    return statistics.geometric_mean(ratios) if ratios else None


def format_ratio(ratio):
    if ratio is None:
        return ""
    return f"{ratio:.2f}" if ratio < 100 else f"{ratio:,.0f}"


def format_time(row, library):
    if library not in row.seconds:
        return ""
    if row.bytes:
        return f"{row.bytes / row.seconds[library] / 1e9:.1f} GB/s"
    microseconds = row.seconds[library] * 1e6
    return f"{microseconds:.3g}" if microseconds < 100 else f"{microseconds:,.0f}"


def table(lines):
    """Markdown, padded so that it also reads well in a terminal."""
    widths = [max(3, *map(len, column)) for column in zip(*lines)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    padded = (
        [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        for first, *rest in (lines[0], rule, *lines[1:])
    )
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)


def family_table(rows):
    peers = [peer for peer in PEERS if any(peer in row.seconds for row in rows)]
    lines = [["Case", "arrexpr", *map(TITLES.get, peers)]]
    lines[0] += ["× best peer", "recycled"] if peers else []
    for row in rows:
        times = (format_time(row, library) for library in ("arrexpr", *peers))
        ratios = (format_ratio(row.speed_over("best", ours)) for ours in OURS if peers)
        lines.append([f"`{row.name}`", *times, *ratios])
    if any("c" in row.seconds for row in rows):
        lines[0] += ["C", "× C"]
        for line, row in zip(lines[1:], rows):
            line += [format_time(row, "c"), format_ratio(row.speed_over("c"))]
    if any(row.yardstick for row in rows):
        lines[0].append("× yardstick")
        for line, row in zip(lines[1:], rows):
            ratio = row.speed_over("yardstick")
            line.append(f"{row.yardstick} {format_ratio(ratio)}" if ratio else "")
    return table(lines)


def contested(families):
    """Leaves out any family in which no peer was timed."""
    return {family: rows for family, rows in families.items() if mean_speed(rows, "best")}


def losses(rows: list[Row]) -> list[Row]:
    """Worst first."""
    lost = (row for row in rows if (row.speed_over("best") or LOSS) < LOSS)
    return sorted(lost, key=lambda row: row.speed_over("best"))


def losses_table(families: dict[str, list[Row]]) -> str:
    family_of = {row.name: family for family, rows in families.items() for row in rows}
    lines = [["Case", "Family", "best peer", "× best peer", "recycled"]]
    for row in losses([row for rows in families.values() for row in rows])[:LOSSES_LISTED]:
        winner = min(row.seconds.keys() & PEERS, key=row.seconds.get)
        ratios = (format_ratio(row.speed_over("best", ours)) for ours in OURS)
        lines.append([f"`{row.name}`", family_of[row.name], TITLES[winner], *ratios])
    return table(lines) if lines[1:] else "None."


def summary_table(families):
    families = contested(families)
    rivals = ("numba", "numexpr", "numpy", "jax", "torch", "blosc2")
    others = (f"× {TITLES[rival]}" for rival in rivals)
    lines = [["Family", "× best peer", "recycled", *others, "worst case", f"under {LOSS}", "× C"]]
    everything = [row for rows in families.values() for row in rows]
    for family, rows in (families | {f"all {len(everything)} cases": everything}).items():
        worst = min(filter(None, (row.speed_over("best") for row in rows)), default=None)
        means = [mean_speed(rows, "best", ours) for ours in OURS]
        means += [mean_speed(rows, rival) for rival in rivals]
        # A mean over the odd row that has a C loop would not stand for its family.
        over_c = mean_speed(rows, "c") if all("c" in row.seconds for row in rows) else None
        ratios = map(format_ratio, (*means, worst))
        lines.append([family, *ratios, str(len(losses(rows))), format_ratio(over_c)])
    return table(lines)


def markdown(families, setting):
    parts = [
        "Times are medians in µs; rows in GB/s are the best of 3 from flushed caches. "
        'arrexpr runs with `ARREXPR_RECYCLE_BYTES=0`, except under "recycled". "× best peer" is '
        'how many times as fast as the fastest peer arrexpr is, and "recycled" the same with its '
        'default settings. C is not among the peers. A yardstick is no rival: "the limit" is a '
        "threaded loop that only moves the same bytes, into existing arrays; the others are "
        "arrexpr."
    ]
    for family, rows in families.items():
        parts += [f"### {family}", family_table(rows)]
    parts += [f"### The worst cases under {LOSS} of the best peer", losses_table(families)]
    parts += ["### Geometric means", summary_table(families), setting]
    return "\n\n".join(parts) + "\n"


def tab_separated(families: dict[str, list[Row]]) -> str:
    return "family\tcase\tlibrary\tseconds\n" + "".join(
        f"{family}\t{row.name}\t{library}\t{seconds:.4g}\n"
        for family, rows in families.items()
        for row in rows
        for library, seconds in row.seconds.items()
    )


def draw(families, caption, path):
    """A dot for each case and a bar for each family's geometric mean, against three rivals."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    families = contested(families) or families
    figure = Figure(figsize=(10, 1.5 + 0.42 * len(families)), dpi=110, layout="constrained")
    for axes, rival in zip(figure.subplots(1, len(RIVALS), sharey=True), RIVALS):
        for level, rows in enumerate(families.values()):
            if not (mean := mean_speed(rows, rival)):
                continue
            ratios = [ratio for row in rows if (ratio := row.speed_over(rival))]
            colour = "#9ecae1" if mean >= 1 else "#fdbe85"
            axes.barh(level, mean - 1, left=1, height=0.7, color=colour)
            axes.plot(ratios, [level] * len(ratios), "o", color="#08306b", markersize=3, alpha=0.6)
            place = axes.get_yaxis_transform()
            axes.text(1.02, level, f"{mean:.1f}×", transform=place, va="center", weight="bold")
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_xscale("log")
        wide = axes.get_xlim()[1] > 200 * axes.get_xlim()[0]
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if wide else (1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set_title(f"against {'the ' * (rival == 'best')}{TITLES[rival]}", fontsize=11)
        axes.set_yticks(range(len(families)), list(families))
        axes.set_ylim(len(families) - 0.5, -0.5)
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(
        "How many times as fast arrexpr is, without recycling (dots: cases; bars: geometric means)"
    )
    figure.supxlabel(caption, fontsize=9)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)
