"""A small line chart as SVG."""

import math
from collections.abc import Sequence
from typing import NamedTuple

WIDTH, HEIGHT = 640, 320
LEFT, RIGHT, TOP, BOTTOM = 64, 620, 44, 274


class Line(NamedTuple):
    name: str
    values: Sequence[int]
    colour: str


def _ticks(most: int) -> range:
    """Round steps from 0 to `most` or just past it."""
    unit = 10 ** math.floor(math.log10(most / 5))
    step = next(unit * size for size in (1, 2, 5, 10) if unit * size * 6 >= most)
    return range(0, most + step, step)


def _text(x: float, y: float, words: str, anchor: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{style}>{words}</text>'


def plot(title: str, x_name: str, lines: Sequence[Line]) -> str:
    """Each line is named above its highest point."""
    steps = max(len(line.values) for line in lines)
    y_ticks = _ticks(max(max(line.values) for line in lines))

    def x_of(step: int) -> float:
        return LEFT + (RIGHT - LEFT) * step / steps

    def y_of(value: int) -> float:
        return BOTTOM - (BOTTOM - TOP) * value / y_ticks[-1]

    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}"'
        ' font-family="sans-serif" font-size="12" fill="#444">',
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="#fff"/>',
        _text(12, 22, title, "start", ' font-size="14" font-weight="bold"'),
        _text((LEFT + RIGHT) / 2, HEIGHT - 8, x_name, "middle"),
    ]
    for tick in y_ticks:
        shapes.append(f'<path d="M{LEFT} {y_of(tick):.0f}H{RIGHT}" stroke="#e4e4e4"/>')
        shapes.append(_text(LEFT - 8, y_of(tick) + 4, f"{tick:,}", "end"))
    shapes += [_text(x_of(n), BOTTOM + 18, str(n), "middle") for n in _ticks(steps) if n <= steps]
    for line in lines:
        points = " ".join(f"{x_of(n):.0f},{y_of(v):.0f}" for n, v in enumerate(line.values, 1))
        style = f'fill="none" stroke="{line.colour}" stroke-width="2" stroke-linejoin="round"'
        shapes.append(f'<polyline points="{points}" {style}/>')
        colour = f' fill="{line.colour}"'
        shapes.append(_text(RIGHT, y_of(max(line.values)) - 7, line.name, "end", colour))
    return "\n".join([*shapes, "</svg>\n"])
