"""Measurements, as a table and as a chart."""

import math
import os
import statistics
from dataclasses import dataclass, field
from html import escape

US = "fast-addr2line"
COLOURS = ["#8c8c8c", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]


@dataclass
class Timing:
    seconds: list[float] = field(default_factory=list)
    peak_kilobytes: int = 0
    cut_off_at: float | None = None
    failed: bool = False
    serial_shares: list[float] = field(default_factory=list)

    def median(self) -> float:
        return self.cut_off_at or statistics.median(self.seconds)


Results = dict[str, dict[str, Timing]]  # by workload, then by tool


def serial_share(seconds: float, cpu_seconds: float, client_seconds: float) -> float:
    """The part of the CPU time that was spent while the other processors were idle."""
    cores = len(os.sched_getaffinity(0))
    idle = cores * seconds - cpu_seconds - client_seconds
    return min(max(idle / (cores - 1) / cpu_seconds, 0), 1) if cores > 1 else 1


def serial_cell(timing: Timing) -> str:
    return f"{statistics.median(timing.serial_shares):.0%}" if timing.serial_shares else ""


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def cell(timing: Timing | None, ours: Timing) -> str:
    if not timing or timing.failed:
        return "cannot"
    ratio = timing.median() / ours.median()
    factor = f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2g}×"
    if timing.cut_off_at:
        return f"over {duration(timing.cut_off_at)} (**over {factor}**)"
    spread = "once"
    if len(timing.seconds) > 1:
        low, _, high = statistics.quantiles(timing.seconds, method="inclusive")
        spread = f"±{(high - low) / 2 / timing.median():.0%}"
    text = f"{duration(timing.median())} {spread}, {timing.peak_kilobytes / 1024:,.0f} MiB"
    return text if timing is ours else f"{text} (**{factor}**)"


def markdown(rows: list[list[str]]) -> str:
    return "".join(
        f"| {' | '.join(row)} |\n" for row in [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    )


def against_best_peer(row: dict[str, Timing]) -> list[str]:
    peers = [name for name, timing in row.items() if name != US and not timing.failed]
    best = min(peers, key=lambda name: row[name].median(), default="none")
    return [cell(row[US], row[US]), serial_cell(row[US]), best, cell(row.get(best), row[US])]


def table(results: Results, tools: list[str]) -> str:
    best = [[title, *against_best_peer(row)] for title, row in results.items()]
    every = [[title, *(cell(row.get(t), row[US]) for t in tools)] for title, row in results.items()]
    return "\n".join(
        [
            markdown([["Work", US, "Serial", "Best peer", "Its time"], *best]),
            markdown([["Work", *tools], *every]),
        ]
    )


def chart(results: Results, tools: list[str]) -> str:
    """A row for each workload, with each peer's time as a multiple of ours."""
    peers = [tool for tool in tools if tool != US]
    left, top, row_height, decade = 290, 80, 40, 130
    bottom = top + row_height * len(results)
    parts = []

    def x_of(ratio: float) -> float:
        return left + decade * math.log10(min(max(ratio, 0.5), 10_000) / 0.5)

    def text(x: float, y: float, words: str, style: str = "") -> None:
        parts.append(f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>')

    def dot(x: float, y: float, peer: str, hollow: bool = False) -> None:
        colour = COLOURS[peers.index(peer) % len(COLOURS)]
        paint = f'stroke="{colour}" stroke-width="2" fill="{"white" if hollow else colour}"'
        parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" {paint}/>')

    text(12, 26, f"Time as a multiple of {US}'s", 'font-size="16" font-weight="bold"')
    text(
        left + 90, 26, "Further right is slower. Hollow: stopped at the time limit.", 'fill="#555"'
    )
    for index, peer in enumerate(peers):
        dot(18 + 140 * index, 52, peer)
        text(28 + 140 * index, 56, peer)
    for index, (title, row) in enumerate(results.items()):
        y = top + row_height * index
        if index % 2 == 0:
            parts.append(f'<rect y="{y}" width="100%" height="{row_height}" fill="#f2f2f2"/>')
        text(12, y + 17, title)
        text(12, y + 32, f"{US}: {duration(row[US].median())}", 'fill="#555" font-size="11"')
        for position, peer in enumerate(peers):
            if peer in row and not row[peer].failed:
                x = x_of(row[peer].median() / row[US].median())
                dot(
                    x,
                    y + row_height * (position + 1) / (len(peers) + 1),
                    peer,
                    bool(row[peer].cut_off_at),
                )
    for ratio in (1, 10, 100, 1000, 10_000):
        opacity = 0.8 if ratio == 1 else 0.15
        parts.append(
            f'<path d="M{x_of(ratio):.0f} {top}V{bottom}" stroke="black" opacity="{opacity}"/>'
        )
        text(x_of(ratio), bottom + 18, f"{ratio:,}×", 'text-anchor="middle"')

    size = f'width="{x_of(10_000) + 40:.0f}" height="{bottom + 30}"'
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([start, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
