"""What the wording of a text says about it, whatever its subject. The words are English."""

from woodfrog_memory.model.candidates import Shape

#: Only this many of a text's first bytes are looked at.
OPENING = 400

_FIRST_PERSON = frozenset({"i", "me", "my", "mine", "we", "our"})
_SECOND_PERSON = frozenset({"you", "your"})
_TIME_WORDS = frozenset(
    """
    yesterday today tonight tomorrow ago last next recently
    weekend week weeks month months year years
    monday tuesday wednesday thursday friday saturday sunday
    january february march april june july august september october november december
    """.split()  # noqa: SIM905
) | {str(year) for year in range(1900, 2100)}
# Splitting bytes is several times quicker than a regular expression, and every candidate needs it.
_WORDS_ONLY = bytes(c if c > 127 or chr(c).isalnum() else ord(" ") for c in range(256)).lower()
_PERSONS = {word.encode(): word in _FIRST_PERSON for word in _FIRST_PERSON | _SECOND_PERSON}
_TIMES = frozenset(word.encode() for word in _TIME_WORDS)
# Punctuation of other scripts, and what it stands for.
_PUNCTUATION = {a.encode(): b.encode() for a, b in zip("’？؟。！", "'??.!", strict=True)}


def of(opening: bytes) -> Shape:
    """The shape of a text, given its first `OPENING` bytes."""
    whole = len(opening) < OPENING
    if not opening.isascii():
        for mark, plain in _PUNCTUATION.items():
            opening = opening.replace(mark, plain)
    words = opening.translate(_WORDS_ONLY).split()
    persons = [_PERSONS[word] for word in words if word in _PERSONS]
    *asking, rest = opening.split(b"?")
    asked = sum(len(part) - max(part.rfind(b"."), part.rfind(b"!")) for part in asking)
    return Shape(
        whole and not rest.strip(),
        1 - asked / max(len(opening), 1),
        sum(persons) / (len(persons) + 1),
        not _TIMES.isdisjoint(words),
    )
