"""Takes apart identifiers, versions, addresses, URLs and paths.

A chain is words with separators and no spaces between them, such as `src/app/main.py`. Its words
alone cannot tell it from `src/main/app.py`, so their order must become terms too.
"""

import itertools
from typing import NamedTuple

import regex

#: What may stand between two words of a chain.
SEPARATOR = r"[\-_./\\:@?=&#]{1,4}"
#: Stands for any separator in a term.
JOINT = "+"

_SEPARATOR = regex.compile(SEPARATOR)
# These divide a chain into segments, such as a host, a port and a file name.
_BETWEEN_SEGMENTS = regex.compile(r"[-_.]*[/\\:@?=&#][-_./\\:@?=&#]*")
_IN_NAME = regex.compile(r"[-_]+")
# In "parseHTTPReply", before "HTTP" and before "Reply". Not in "URLs".
_HUMP = regex.compile(r"(?<=[\p{Ll}\d])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}(?!s(?!\p{Ll}))\p{Ll})")
_V_OF_VERSION = regex.compile(r"(?<![^\W_])[vV](?=\d+\.\d)")
# A longer word is encoded data, whose capitals mean nothing.
_LONGEST_NAME = 64


class Compound(NamedTuple):
    #: To be stemmed like any word: the parts of "getUser", and the whole of "get_user".
    words: list[str]
    #: To be matched exactly.
    exact: list[str]


def of(chain: str) -> Compound:
    """What a chain, or a single word, adds to the words that it is made of."""
    words = []
    for word in _SEPARATOR.split(chain):
        if len(word) <= _LONGEST_NAME and len(parts := _HUMP.split(word)) > 1:
            words += parts
    chain = _V_OF_VERSION.sub("", chain)
    segments = _BETWEEN_SEGMENTS.split(chain)
    names = [name for segment in segments for name in segment.split(".")]
    wholes = [chain, *segments]
    for name in names:
        parts = _IN_NAME.split(name)
        # Without its separators, "1-23" would be the same as "12-3".
        if any(a[-1:].isdigit() and b[:1].isdigit() for a, b in itertools.pairwise(parts)):
            wholes.append(name)
        elif len(parts) > 1:
            words.append("".join(parts))
            if name == chain and chain.count("-") == 1 and "_" not in chain:
                wholes = []  # an ordinary word with a hyphen, which needs no more weight
    # Adjacent pairs let part of a path find the whole.
    wholes += [f"{a}.{b}" for a, b in itertools.pairwise(filter(None, names))]
    exact = (JOINT.join(filter(None, _SEPARATOR.split(whole))) for whole in wholes)
    return Compound(words, [each for each in dict.fromkeys(exact) if JOINT in each])
