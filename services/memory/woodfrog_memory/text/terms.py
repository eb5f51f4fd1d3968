"""Turns text in any script into the terms of keyword search."""

import functools
import threading
import unicodedata

import regex
import Stemmer

from woodfrog_memory.text.stop_words import STOP_WORDS

#: Raise the first number with any change to `of_document`. Keyword indexes are then rebuilt.
ANALYZER = f"1/snowball-{Stemmer.version()}"

# Scripts that put no spaces between words, or (Hangul) none before particles.
_UNSPACED = "".join(
    rf"\p{{scx={script}}}"
    for script in ("Han", "Hira", "Kana", "Hang", "Thai", "Laoo", "Khmr", "Mymr", "Tibt", "Yiii")
)
_RUNS_AND_WORDS = regex.compile(
    rf"(?V1)([[\p{{L}}\p{{Nl}}]&&[{_UNSPACED}]](?:[[\p{{L}}\p{{Nl}}]&&[{_UNSPACED}]]|\p{{M}})*)"
    rf"|([[\p{{L}}\p{{N}}]--[{_UNSPACED}]](?:[[\p{{L}}\p{{N}}]--[{_UNSPACED}]]|\p{{M}})*[+#]{{0,2}}"
    rf"|\p{{Extended_Pictographic}})"
)
_LETTER = regex.compile(r"\P{M}\p{M}*")
_HAN = regex.compile(r"\p{Han}")
# Marks that writers of these scripts often leave out. Elsewhere a mark is part of the spelling.
_OPTIONAL_MARKS = regex.compile(r"(?<=[\p{Latin}\p{Greek}\p{Arabic}\p{Hebrew}]|е)\p{Mn}+")
# Soft hyphens, joiners and variation selectors. A zero-width space stays, as it separates words.
_INVISIBLE = regex.compile(r"(?V1)[\p{Default_Ignorable_Code_Point}\u0640--\u200b]")
# The stemmer is chosen by a word's script. Every word in the Latin script is stemmed as English.
_STEMMERS = [
    (regex.compile(rf"\p{{{script}}}"), Stemmer.Stemmer(language, 0))
    for script, language in {
        "Latin": "english",
        "Cyrillic": "russian",
        "Greek": "greek",
        "Arabic": "arabic",
        "Devanagari": "hindi",
    }.items()
]
_STEMMING = threading.Lock()
_LONGEST_TERM = 64


def of_document(text: str) -> list[str]:
    """Every term of a text, with repeats. Stop words stay, for queries that hold nothing else."""
    found: list[str] = []
    for run, word in _split(text):
        if word:
            found.append(_stem(word))
        else:
            letters = _letters(run)
            found += letters + _pairs(letters)
    return found


def of_query(text: str) -> tuple[list[str], list[str]]:
    """A query's distinct terms: first those that carry meaning, then its stop words."""
    telling: list[str] = []
    stop: list[str] = []
    for run, word in _split(text):
        if word:
            (stop if word in STOP_WORDS else telling).append(_stem(word))
        else:
            # One Han character can be a word. One letter of the other scripts seldom is.
            letters = _letters(run)
            telling += _pairs(letters) + [c for c in letters if len(letters) == 1 or _HAN.match(c)]
    return list(dict.fromkeys(telling)), list(dict.fromkeys(stop))


def _split(text: str) -> list[tuple[str, str]]:
    """Runs of unspaced script, as (run, ""), and words, as ("", word)."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
    return _RUNS_AND_WORDS.findall(text.casefold())


def _letters(run: str) -> list[str]:
    return [letter[:8] for letter in _LETTER.findall(run)]


def _pairs(letters: list[str]) -> list[str]:
    return list(map(str.__add__, letters, letters[1:]))


def _stem(word: str) -> str:
    return _stem_short(word[:_LONGEST_TERM])


@functools.lru_cache(maxsize=1 << 16)
def _stem_short(word: str) -> str:
    if len(word) > 3:  # c++, c# and f# are words; "value+" is "value"
        word = word.rstrip("+#")
    word = unicodedata.normalize("NFC", _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFD", word)))
    for script, stemmer in _STEMMERS:
        if script.match(word):
            with _STEMMING:
                return str(stemmer.stemWord(word)) or word
    return word
