"""A replay's bills as bars, for a terminal and as SVG."""

from html import escape

from tuppence.core.money import show_usd
from tuppence.replay.report import BASELINE, ReplayReport, ReplayStage

BAR_CHARS = 30
MAX_RATIO = 1.5
"""A longer bar is broken off, or the bill with no cache would flatten all the others."""
WIDTH_PX, LABEL_PX, BAR_PX, ROW_PX, TOP_PX = 760, 260, 360, 30, 62


def text_bar(stage: ReplayStage) -> str:
    bar = "█" * max(1, round(_share(stage) * BAR_CHARS))
    return bar[:-1] + "▶" if stage.ratio > MAX_RATIO else bar


def svg(report: ReplayReport, title: str) -> str:
    bottom = TOP_PX + ROW_PX * len(report.stages)
    baseline_x = LABEL_PX + round(BAR_PX / MAX_RATIO)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH_PX} {bottom + 36}" role="img" '
        f'width="{WIDTH_PX}" font-family="sans-serif" font-size="13">',
        f"<title>{escape(title)}</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        _text(12, 24, title, 'font-size="16" font-weight="bold"'),
        _text(12, 44, report.prices, 'fill="#555"'),
        f'<path d="M{baseline_x} {TOP_PX - 6}V{bottom - 4}" stroke="#bbb" stroke-dasharray="3"/>',
    ]
    for row, stage in enumerate(report.stages):
        y, width = TOP_PX + ROW_PX * row, max(1, round(_share(stage) * BAR_PX))
        is_recorded = stage.name in ("no_cache", BASELINE)
        colour = "#8a8f98" if is_recorded else "#1a7f55" if stage is report.stages[-1] else "#7fbfa3"
        tip = "l10 10l-10 10" if stage.ratio > MAX_RATIO else "v20"
        parts += (
            _text(12, y + 15, stage.label),
            f'<path d="M{LABEL_PX} {y}h{width}{tip}H{LABEL_PX}z" fill="{colour}"/>',
            _text(
                LABEL_PX + BAR_PX + 50, y + 15, f"{stage.ratio:.2f}", 'text-anchor="end" font-weight="bold"'
            ),
            _text(WIDTH_PX - 12, y + 15, show_usd(stage.usd), 'text-anchor="end"'),
        )
    return "\n".join((*parts, _text(12, bottom + 20, report.caveat, 'fill="#555"'), "</svg>\n"))


def _share(stage: ReplayStage) -> float:
    return min(stage.ratio, MAX_RATIO) / MAX_RATIO


def _text(x: int, y: int, text: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(text)}</text>'
