"""Draws each measured ratio against its target."""

import matplotlib.pyplot as plt

HOLDS, MISSED, INK = "#2f7d5b", "#c2542d", "#22272e"


def draw(rows, path):
    rows = [one for one in rows if one.get("at_least")]
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "callward", "font.size": 9})
    figure, axes = plt.subplots(figsize=(9, 0.9 + 0.27 * len(rows)), layout="constrained")
    for line, one in enumerate(rows):
        ratio, target = one["ratio"], one["at_least"]
        axes.barh(line, ratio - 1, left=1, height=0.55, color=HOLDS if one["holds"] else MISSED)
        axes.plot(target, line, "|", color=INK, markersize=12, markeredgewidth=2)
        axes.annotate(f"{ratio:.3g}x", (max(ratio, target, 1), line), (5, 0), textcoords="offset points", va="center")
    axes.set_xscale("log")
    ticks = [0.5, 1, 2, 5, 10, 20, 50]
    axes.set_xticks(ticks, [f"{tick}x" for tick in ticks])
    axes.minorticks_off()
    axes.set_yticks(range(len(rows)), [one["work"] for one in rows])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.axvline(1, color=INK, linewidth=0.6)
    axes.set_xlabel("The other's time over Callward's. The mark is the target; orange falls short of it.")
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(axis="y", length=0)
    figure.savefig(path, metadata={"Date": None} if str(path).endswith(".svg") else None)
