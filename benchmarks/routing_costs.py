"""Cost against accuracy when the router chooses among four ZeroEval models, by five-fold cross-validation.

Usage: python benchmarks/routing_costs.py DATA [PLOT.svg]
"""

import sys
from pathlib import Path

import numpy as np
from routing import splits

from tuppence.features.routing.classifier.model import CHARS_PER_TOKEN
from tuppence.features.routing.classifier.records import OutcomeRow, read_rows
from tuppence.features.routing.classifier.trainer import train

# Dollars a million tokens in and out, cheapest first. The open models' are typical of hosts in 2024.
PRICES = {
    "Meta-Llama-3.1-8B-Instruct": (0.18, 0.18),
    "gpt-4o-mini-2024-07-18": (0.15, 0.60),
    "Meta-Llama-3.1-70B-Instruct": (0.88, 0.88),
    "gpt-4o-2024-08-06": (2.50, 10.00),
}
LABELS = ("Llama 8B (always cheap)", "GPT-4o mini", "Llama 70B", "GPT-4o (always strong)")
MISS_USD = np.geomspace(1e-4, 1, 41)
WIDTH, HEIGHT, MARGIN = 640, 400, 55


def call_usd(row, name):
    usd_in, usd_out = PRICES[name]
    return (len(row.prompt) * usd_in + row.results[name].output_chars * usd_out) / CHARS_PER_TOKEN / 1e6


def choices(rows):
    """For each cost of a miss, the place in `PRICES` of the model chosen for each row."""
    weak, *between, strong = names = [*PRICES]
    chosen = np.zeros((len(MISS_USD), len(rows)), int)
    for seen, unseen in splits(rows):
        router = train(seen, weak, strong, between).model
        for at in unseen:
            row, usd = router.read(rows[at].prompt), router.call_usd(rows[at].prompt, PRICES)
            chosen[:, at] = [names.index(router.choose(row, usd, miss_usd)) for miss_usd in MISS_USD]
    return chosen


def plot(lines, points):
    """Cost is in dollars a thousand prompts, and accuracy in percent."""
    right = 0.5 * np.ceil(max(cost for cost, _ in points.values()) / 0.5)

    def place(cost, accuracy):
        x = MARGIN + cost / right * (WIDTH - MARGIN - 20)
        return round(x, 1), round(HEIGHT - MARGIN - (accuracy - 50) / 45 * (HEIGHT - MARGIN - 20), 1)

    def text(x, y, words, anchor="middle", colour="#222"):
        return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}" fill="{colour}">{words}</text>'

    parts = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>']
    for accuracy in range(50, 100, 10):
        x, y = place(0, accuracy)
        parts += [
            f'<path d="M{x} {y}H{WIDTH - 20}" stroke="#ddd"/>',
            text(x - 8, y + 4, f"{accuracy}%", "end"),
        ]
    parts += [text(place(c, 50)[0], HEIGHT - MARGIN + 18, f"${c:.2f}") for c in np.arange(0, right, 0.5)]
    parts.append(text(WIDTH / 2, HEIGHT - 14, "Accuracy against the cost of 1,000 ZeroEval prompts"))
    for number, (name, (colour, dashes, line)) in enumerate(lines.items()):
        style = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
        path = " ".join("{},{}".format(*place(*point)) for point in line)
        y = HEIGHT - MARGIN - 55 + 18 * number
        parts += [f'<polyline points="{path}" {style}/>', f'<path d="M385 {y - 4}h26" {style}/>']
        parts.append(text(418, y, name, "start"))
    for name, point in points.items():
        x, y = place(*point)
        label = text(x + 8, y + 14, name, "start") if x < WIDTH / 2 else text(x + 8, y - 10, name, "end")
        parts += [f'<circle cx="{x}" cy="{y}" r="4" fill="#222"/>', label]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="12">'  # noqa: E501
    return "\n".join((head, *parts, "</svg>\n"))


def main(data, svg=None):
    rows = [row for _, row in read_rows(Path(data, "routing_zeroeval.jsonl.gz"), OutcomeRow)]
    costs = np.array([[call_usd(row, name) for name in PRICES] for row in rows]) * 1000
    scores = np.array([[row.results[name].score for name in PRICES] for row in rows]) * 100

    def outcome(chosen):
        return costs[range(len(rows)), chosen].mean(), scores[range(len(rows)), chosen].mean()

    points = {label: outcome([at] * len(rows)) for at, label in enumerate(LABELS)}
    cheap, mini, _, strong = points.values()
    points["Oracle"] = outcome((costs - scores * 1e6).argmin(axis=1))
    routed = [outcome(chosen) for chosen in choices(rows)]
    for name, (cost, accuracy) in points.items():
        print(f"{name}: ${cost:.3f} a thousand, {accuracy:.1f}%")
    for miss_usd, (cost, accuracy) in zip(MISS_USD, routed, strict=True):
        mixed = np.interp(cost, *zip(cheap, mini, strong, strict=True))
        print(
            f"router, a miss at ${miss_usd:.4f}: ${cost:.3f} ({cost / strong[0]:.0%} of always-strong),"
            f" {accuracy:.1f}%; the best random mix at that cost {mixed:.1f}%"
        )
    if svg:
        lines = {
            "Router": ("#0b62c4", "none", routed),
            "Random: GPT-4o mini or GPT-4o": ("#c45a0b", "5 4", [mini, strong]),
            "Random: Llama 8B or GPT-4o": ("#888", "2 4", [cheap, strong]),
        }
        Path(svg).write_text(plot(lines, points))


if __name__ == "__main__":
    main(*sys.argv[1:])
