"""Median time to land against load, one panel for each share of bad submissions. It brings its own background."""

from math import log

COLOURS = {
    "sluice": "#0b62d6",
    "GitHub": "#d55e00",
    "Mergify": "#009e73",
    "Zuul": "#b5508f",
    "Uber": "#c28a00",
    "bors": "#56a4c9",
    "serial": "#8c6d5a",
    "oracle": "#777777",
}
_DASHES = {"oracle": "2 4", "Uber": "7 4"}
_LEFT, _TOP, _WIDTH, _HEIGHT, _GAP = 60, 96, 250, 280, 36
_MINUTES = (3, 10, 30, 100, 300, 1000, 3000, 10000)


def draw(grid):
    """`grid` maps each cell to each policy's score."""
    rates, shares = (sorted({getattr(cell, name) for cell in grid}) for name in ("rate", "bad"))
    width, bottom = _LEFT + len(shares) * (_WIDTH + _GAP), _TOP + _HEIGHT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 56}" font-family="sans-serif"'
        ' font-size="13" fill="#24292f" role="img">',
        "<title>Median time to land against load, for each policy</title>",
        '<rect width="100%" height="100%" rx="8" fill="#fff"/>',
        _text(_LEFT, 26, "Median minutes to land on ten slots (simulated; lower is better)", 'font-weight="bold"'),
        _text(width / 2, bottom + 42, "arrivals an hour", 'text-anchor="middle"'),
    ]
    for place, name in enumerate(COLOURS):
        left = _LEFT + 104 * place
        parts += _line(name, [(left, 48), (left + 26, 48)]), _text(left + 32, 52, name)
    parts += (_text(_LEFT - 8, _y(minutes) + 4, f"{minutes:,}", 'text-anchor="end"') for minutes in _MINUTES)
    for place, share in enumerate(shares):
        left = _LEFT + place * (_WIDTH + _GAP)
        x = {rate: left + _WIDTH * log(rate / rates[0], rates[-1] / rates[0]) for rate in rates}
        parts.append(_text(left + _WIDTH / 2, _TOP - 12, f"{share:.0%} bad", 'text-anchor="middle"'))
        parts += (f'<path d="M{left} {_y(minutes):.1f}h{_WIDTH}" stroke="#e1e4e8"/>' for minutes in _MINUTES)
        parts += (_text(x[rate], bottom + 20, rate, 'text-anchor="middle"') for rate in rates)
        cells = sorted(cell for cell in grid if cell.bad == share)
        parts += (_line(name, [(x[c.rate], _y(grid[c][name].median)) for c in cells]) for name in reversed(COLOURS))
    return "\n".join([*parts, "</svg>\n"])


def _y(minutes):
    return _TOP + _HEIGHT * (1 - log(minutes / _MINUTES[0], _MINUTES[-1] / _MINUTES[0]))


def _text(x, y, words, style=""):
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{words}</text>'


def _line(name, points):
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    style = f'stroke-width="{3.5 if name == "sluice" else 1.8}" stroke-dasharray="{_DASHES.get(name, "none")}"'
    return f'<polyline points="{path}" fill="none" stroke="{COLOURS[name]}" {style} stroke-linejoin="round"/>'
