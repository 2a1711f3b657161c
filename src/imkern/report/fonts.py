"""Users' text in figures, in any script."""

import unicodedata
from contextlib import suppress
from functools import cache
from typing import Any

from matplotlib import font_manager, ft2font
from matplotlib.text import Text

from imkern.runtime import warn

ISOLATE, END_OF_ISOLATE, LEFT_TO_RIGHT = "\u2068", "\u2069", "\u200e"


def literal(text: object) -> str:
    """Text that Matplotlib does not take for a formula, and whose direction does not reach what stands beside it."""
    shown = "".join(c if c.isprintable() else "?" for c in str(text)).replace("$", r"\$")
    is_right_to_left = any(unicodedata.bidirectional(c) in ("R", "AL", "AN") for c in shown)
    return f"{LEFT_TO_RIGHT}{ISOLATE}{shown}{END_OF_ISOLATE}" if is_right_to_left else shown


def shortened(text: object, length: int) -> str:
    """As ``literal``, with the middle left out of a long text, since names tend to differ at either end."""
    whole = str(text)
    widths = [2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in whole]
    half = (length * len(whole) // max(sum(widths), 1) - 1) // 2
    return literal(whole if sum(widths) <= length else f"{whole[:half]}…{whole[-half:]}")


def with_fonts(drawn: Any) -> Any:
    """Give each text of a figure or of axes the installed fonts that it needs. What none has is spelt by its number."""
    for text in drawn.findobj(Text):
        if text.get_text().isascii():
            continue
        default = font_manager.get_font(font_manager.findfont(text.get_fontproperties()))
        foreign = {c for c in text.get_text() if c.isprintable() and not default.get_char_index(ord(c))}
        families = {character: _family_with(character) for character in sorted(foreign)}
        text.set_fontfamily([*text.get_fontfamily(), *dict.fromkeys(filter(None, families.values()))])
        if missing := {ord(c): f"<{ord(c):04X}>" for c, family in families.items() if not family}:
            warn("no installed font has all letters of a name, so the figure shows their numbers; Noto Sans has them")
            text.set_text(text.get_text().translate(missing))
    return drawn


@cache
def _family_with(character: str) -> str | None:
    return next((font.family_name for font in _installed_fonts() if font.get_char_index(ord(character))), None)


@cache
def _installed_fonts() -> list[ft2font.FT2Font]:
    """One of each family, the sans-serif first. Matplotlib's own list lacks those installed since it first ran."""
    known = {entry.fname for entry in font_manager.fontManager.ttflist}
    fonts: dict[str, ft2font.FT2Font] = {}
    for path in sorted(font_manager.findSystemFonts()):
        with suppress(OSError, RuntimeError):  # one that FreeType cannot scale
            font = ft2font.FT2Font(path)
            if font.scalable and "resort" not in font.family_name.lower():  # Last Resort has a box for every letter
                if path not in known:
                    font_manager.fontManager.addfont(path)
                fonts.setdefault(font.family_name, font)
    return sorted(fonts.values(), key=lambda font: "sans" not in font.family_name.lower())
