"""Draws each family's speed-up as bars in a small SVG."""

from html import escape

from results import OVERALL, Report, times_as_fast

WIDTH, LEFT, RIGHT, TOP, BAR, GAP = 640, 110, 56, 46, 13, 10
COLOURS = "#1f6fb5", "#e08a1e", "#3a9a5b", "#8a5fb0"


def text(x: float, y: float, content: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(content)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height}" fill="{colour}"/>'


def draw(report: Report) -> str:
    rows = report.means()
    colours = {n: COLOURS[i % len(COLOURS)] for i, n in enumerate(rows[OVERALL])}
    scale = (WIDTH - LEFT - RIGHT) / max([1, *(r for row in rows.values() for r in row.values())])
    pitch = BAR * len(colours) + GAP
    bottom = TOP + pitch * len(rows)
    parts = [
        box(0, 0, WIDTH, bottom + 20, "white"),
        text(LEFT, 16, "Nicolo's speed over that of the faster peer"),
        box(LEFT + scale, TOP - 4, 1, bottom - TOP + 4, "#999"),
        text(LEFT + scale, bottom + 13, "1x", "middle"),
    ]
    for position, (threads, colour) in enumerate(colours.items()):
        x = LEFT + 90 * position
        parts += (
            box(x, 24, 10, 10, colour),
            text(x + 14, 33, f"{threads} thread{'s' * (threads > 1)}"),
        )
        for number, row in enumerate(rows.values()):
            y, length = TOP + pitch * number + BAR * position, scale * row.get(threads, 0)
            parts.append(box(LEFT, y, length, BAR - 1, colour))
            parts.append(text(LEFT + length + 4, y + BAR - 3, times_as_fast(row.get(threads))))
    for number, family in enumerate(rows):
        parts.append(text(LEFT - 8, TOP + pitch * (number + 0.5) - 1, family, "end"))
    size = f'width="{WIDTH}" height="{bottom + 20}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, *parts, "</svg>\n"])
