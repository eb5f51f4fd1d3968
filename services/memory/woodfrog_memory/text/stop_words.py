"""Words that shape a question and say nothing of its subject.

Only queries drop them. Other languages rely on BM25, which gives common words little weight.
"""

STOP_WORDS = frozenset(
    """
    a an the this that these those some any each every such
    i me my mine myself we us our ours you your yours he him his himself she her hers herself
    it its itself they them their theirs themselves
    what which who whom whose when where why how
    am is are was were be been being do does did doing done have has had having
    can could shall should will would might must
    and or but nor if then than so as because while
    of to in on at by for from with about into onto over under up out off through during
    not no there here also very just too
    s t d ll m re ve don didn doesn isn wasn
    """.split()  # noqa: SIM905
)
