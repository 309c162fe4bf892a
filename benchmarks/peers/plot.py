"""A bar chart in SVG. Its colours read on white and on near-black, so it needs no background."""

from html import escape

_INK, _ACCENT, _MUTED = "#737d88", "#2f81f7", "#9aa4af"
_LEFT, _LONGEST, _TOP, _STEP = 230, 380, 36, 32


def bar_chart(rates: dict[str, float], highlighted: str) -> str:
    title = "Events per second on one core"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="700" '
        f'viewBox="0 0 700 {_TOP + _STEP * len(rates)}" '
        f'font-family="system-ui, sans-serif" font-size="14" fill="{_INK}">',
        f"<title>{title}</title>",
        f'<text x="{_LEFT}" y="20" font-weight="600">{title}</text>',
    ]
    for place, (name, rate) in enumerate(rates.items()):
        top, length = _TOP + _STEP * place, max(1, _LONGEST * rate / max(rates.values()))
        own = name == highlighted
        style = f'y="{top + 16}"' + (f' font-weight="600" fill="{_ACCENT}"' if own else "")
        lines += [
            f'<text x="{_LEFT - 10}" {style} text-anchor="end">{escape(name)}</text>',
            f'<rect x="{_LEFT}" y="{top}" width="{length:.1f}" height="22" rx="2" '
            f'fill="{_ACCENT if own else _MUTED}"/>',
            f'<text x="{_LEFT + length + 8:.1f}" {style}>{float(f"{rate:.3g}"):,.0f}</text>',
        ]
    return "\n".join([*lines, "</svg>\n"])
