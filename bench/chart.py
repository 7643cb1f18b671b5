"""One bar for each contender."""

from matplotlib.figure import Figure


def draw(milliseconds, path):
    rows = sorted(milliseconds.items(), key=lambda row: -row[1])
    figure = Figure(figsize=(8, 0.32 * len(rows) + 1), layout="constrained")
    axes = figure.subplots()
    colours = ["#1f6feb" if name.startswith("aioglob") else "#9aa4af" for name, _ in rows]
    bars = axes.barh(*zip(*rows, strict=True), color=colours)
    axes.bar_label(bars, fmt="{:,.0f}", padding=3)
    axes.set_xlabel("milliseconds for a selective pattern over the whole tree (less is better)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(x=0.08)
    figure.savefig(path, dpi=110)
