"""Comparing two texts without their punctuation."""

import regex

# Marks that change what a text says are kept.
_MARK = regex.compile(
    r"""
    (?<kept>
        (?<=\d)\p{P}+(?=\d)                                   # 1.5, 3/4, 10:30, 2-4
      | (?<![\p{L}\p{N}.])\.(?=\d)                            # .5
      | (?<!\p{L})\p{Pd}(?=[\s\p{Sc}(.]*\d) | (?<=\de)-(?=\d) # -3, -$3, 1e-3
      | (?<![\p{L}\p{N}\p{Pd}])-(?=\p{L})                     # -x
      | (?<=\b\p{L}{1,2})-(?![\p{L}\p{N}\p{Pd}])              # A-, AB-
      | (?<=(?:\d|\b\p{L}|\))\ )[-*/](?=\ (?:\d|\p{L}\b|\())  # 2 * 3, x - y
      | !(?==)                                                # x != y
      | [%‰\#&@]                                              # 5%, C#
    )
    | [\p{P}`]
    """,
    regex.VERBOSE | regex.IGNORECASE,
)
_FACTORIAL = regex.compile(r"[\p{L}\p{N})]!")
_WORD = regex.compile(r"\p{L}{2}")


def same_but_for_punctuation(expected: str, output: str) -> bool:
    """A mark may join letters or part words: "U.S." is "US", and "well-known" is "well known".

    An expected "5!" is a factorial, where an answer "5!" may only be an eager one.
    """
    if not _WORD.search(expected) and (wanted := _FACTORIAL.findall(expected)) and wanted != _FACTORIAL.findall(output):
        return False
    return any((words := _words(expected, gap)) and words == _words(output, gap) for gap in ("", " "))


def _words(text: str, gap: str) -> list[str]:
    return _MARK.sub(lambda mark: mark["kept"] or gap, text).split()
