"""The words that a word may be a slip of: one letter wrong, missing or extra, or two swapped."""

import functools
import string

from woodfrog_memory.text import terms

_ALPHABETS = [
    string.ascii_lowercase,
    # Cyrillic, Greek, Arabic and Hebrew.
    *(
        "".join(filter(str.isalpha, map(chr, range(first, last + 1))))
        for first, last in ((0x430, 0x44F), (0x3B1, 0x3C9), (0x621, 0x64A), (0x5D0, 0x5EA))
    ),
]


@functools.lru_cache(maxsize=256)
def of(word: str, right: int) -> tuple[str, ...]:
    """Their terms, in order. The first `right` letters are taken to be right.

    The words are varied before they are stemmed, since a slip in an ending changes the stem.
    """
    word = terms.folded(word)
    alphabet = next((each for each in _ALPHABETS if any(letter in each for letter in word)), "")
    variants = []
    for at in range(right, len(word) + 1):
        head, tail = word[:at], word[at:]
        variants += [head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]]
        variants += [head + letter + rest for rest in (tail, tail[1:]) for letter in alphabet]
    own, *others = terms.of_words([word, *variants])
    return tuple(sorted(set(others) - {own}))
