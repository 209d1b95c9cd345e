"""Finds fonts for labels in scripts that the figures' own font lacks."""

import unicodedata
from contextlib import suppress
from functools import cache

from matplotlib import font_manager, ft2font

_IN_NOTO_CJK = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "FULLWIDTH", "IDEOGRAPHIC")


@cache
def fallbacks(characters: frozenset[str]) -> tuple[list[str], set[str]]:
    """The families to add, and the characters that no installed font has."""
    families, missing = [], set(characters)
    # matplotlib's own list is a cache, which lacks what was installed since.
    for path in sorted(font_manager.findSystemFonts(), key=lambda p: ("Sans" not in p, p)):
        with suppress(RuntimeError, OSError, NotImplementedError):
            font = ft2font.FT2Font(path)
            found = {each for each in missing if font.get_char_index(ord(each))}
            if found and font.scalable and font.style_name in ("Regular", "Book"):
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                missing -= found
    return families, missing


def advice(missing: set[str]) -> str:
    scripts = {unicodedata.name(each, "unknown").split()[0] for each in missing}
    fonts = {"fonts-noto-cjk" if each in _IN_NOTO_CJK else "fonts-noto-core" for each in scripts}
    return (
        f"No installed font has {' '.join(sorted(missing)[:8])}, so figures show boxes there. "
        f"Install {' and '.join(sorted(fonts))}, and run `pollbench report` on the result."
    )
