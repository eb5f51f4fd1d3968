"""Estimates how many tokens a language model makes of a text, with no vocabulary at hand.

It errs on the high side. The rates are measured against OpenAI's `o200k_base` and `cl100k_base` by
`python -m benchmarks.token_count`. A character of a script that is not listed counts one token for
each of its bytes, which is the most that a tokenizer of bytes can make of it.
"""

import math
import re
from collections import Counter
from functools import lru_cache, partial

#: The first and the last character of a script, and its tokens for each character.
_SCRIPTS = (
    ("\u00a0", "\u00ff", 1.5),  # Latin-1
    ("\u03ac", "\u03ce", 1.15),  # Greek, lower case
    ("\u0410", "\u042f", 1.2),  # Russian, upper case
    ("\u0430", "\u044f", 0.75),  # Russian, lower case
    ("\u05d0", "\u05ea", 1.35),  # Hebrew
    ("\u0621", "\u064a", 1.0),  # Arabic
    ("\u0900", "\u097f", 1.4),  # Devanagari
    ("\u0980", "\u09ff", 1.7),  # Bengali
    ("\u0e00", "\u0e7f", 1.2),  # Thai
    ("\u1ea0", "\u1ef9", 1.5),  # Vietnamese
    ("\u2013", "\u2026", 1.2),  # dashes and quotation marks
    ("\u3000", "\u30ff", 1.2),  # Japanese kana, and punctuation
    ("\u4e00", "\u9fff", 1.8),  # Han
    ("\uac00", "\ud7a3", 1.6),  # Hangul
)
#: Those standards, each with the code at which its list of the usual characters ends.
_DAILY = (("gb2312", b"\xd8"), ("big5", b"\xc7"), ("shift_jis", b"\x98\x9f"), ("euc_kr", b"\xca"))
# Vocabularies hold most English words whole, and split those of other languages. These words are
# common in English, and rare in the other languages that use its letters.
_ENGLISH = frozenset(
    """
    the and you your that this with what have has had are were from about they she his it it's
    i'm i've my our how when would can been not but so for of to is
    """.split()  # noqa: SIM905
)
_ENGLISH_SHARE = 0.08
_PIECE = re.compile(r"'?[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+|\*+|#+|`+|-+|=+|\.+|[\x00-\x7f]")
_ENDINGS = frozenset({"'s", "'t", "'m", "'d", "'re", "'ve", "'ll"})
_CONSONANTS = re.compile(r"[^aeiouy]{4}.|^[^aeiouy]{3,}$")
_DIGIT, _NOT_ASCII = re.compile("[0-9]"), re.compile(r"[^\x00-\x7f]")
# A longer word is no word of English, and is not kept in the cache.
_USUAL_WORD = 32


def of(text: str) -> int:
    """The tokens of a text: those of its lines, and one for each line break."""
    return sum(map(_of_line, text.split("\n"))) + text.count("\n")


def _of_line(line: str) -> int:
    words = line.split(" ")
    common = sum(map(_ENGLISH.__contains__, line.lower().split(" ")))
    english = common >= _ENGLISH_SHARE * len(words)
    of_usual = _OF_USUAL_WORD[english]
    if max(map(len, words)) <= _USUAL_WORD:
        return math.ceil(sum(map(of_usual, words)))
    return math.ceil(sum(of_usual(w) if len(w) <= _USUAL_WORD else _of_word(w) for w in words))


def _of_word(word: str, english: bool = False) -> float:
    """The space before a word is part of its first token, unless that is a digit or rare."""
    if not word:
        return 0.35
    english = english and not _DIGIT.search(word)
    tokens = sum(_of_piece(piece, english) for piece in _PIECE.findall(word)) + word[0].isdigit()
    if not word.isascii():
        others = Counter(_NOT_ASCII.findall(word))
        tokens += sum(_of_character(each) * count for each, count in others.items())
        tokens += not word[0].isascii() and _of_character(word[0]) >= 2
    return tokens


#: By whether the line is in English.
_OF_USUAL_WORD = {
    each: lru_cache(1 << 15)(partial(_of_word, english=each)) for each in (True, False)
}


def _of_piece(piece: str, english: bool) -> float:
    size = len(piece)
    if piece in _ENDINGS or not piece[-1].isalpha():
        return math.ceil(size / 3)
    if piece[0] == "'":
        return 1 + _of_piece(piece[1:], english)
    if size > 20 or (size > 1 and piece.isupper()) or _CONSONANTS.search(piece.lower()):
        return size / 1.4
    if not english:
        return max(size / 2.2, 1 + 0.4 * (size > 1))
    # A word with a capital is often a name, and a very long one is often jargon. No vocabulary
    # holds those.
    if piece[0].isupper():
        return 1 + max(0, (size - 3) / 3.5)
    return 1 + max(0, (size - 5) / 8, (size - 9) / 2.5)


@lru_cache(maxsize=1 << 14)
def _of_character(character: str) -> float:
    rates = (rate for first, last, rate in _SCRIPTS if first <= character <= last)
    most = len(character.encode(errors="surrogatepass"))
    return most if _is_rare(character) else next(rates, most)


def _is_rare(character: str) -> bool:
    """Whether it is Han or Hangul, and in no national standard's list of those in daily use."""
    return character >= "\u4e00" and not any(
        len(code := character.encode(codec, "ignore")) == 2 and code < end for codec, end in _DAILY
    )
