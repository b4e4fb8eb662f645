"""Fusers as a short program of steps, which the dense pass and the weighted one both run.

A table has a row for each model and then rows for results. A step reads some rows, computes a
value for every observation, and ranks those values into its own row. The lowest value ranks
first. So `minavg` is three steps: `min`, `avg`, and the sum of the rows that those two wrote.

A cascade's stage ends in a step that has a `keep`. That is the *gate* of the next stage's steps,
which rank only the observations at its top. The others stay where the gate put them.
"""

from typing import NamedTuple

from .._arrays import F64s, I64s
from .._jit.decorators import inline

# The kinds of step, with what each finds in its `integers` and its `reals`.
MIN = 0
MAX = 1
WEIGHTED = 2  # integers: a weight for each input
MIN_PLUS_SUM = 3
VOTE = 4  # integers: a weight for each input; reals: the last rank that votes
ORDER = 5  # integers: two places among the sorted inputs, counted from 0
TABLE = 6  # integers: the distance between the inputs' tables, and then the tables
CUSTOM = 7  # integers: the function's address; reals: its parameters
RECIPROCAL = 8  # reals: the rank of an absent score, k in the ranks' unit, and the inputs' factors
LOGARITHM = 9  # integers: a weight for each input, and then a table of logarithms
DECAY = 10  # reals: the rank of an absent score, and the rate of decay
CURVE = 11  # reals: the rank past the last, a weight for each input, and two tables of knots
SCORE_SUM = 12  # reals: a weight for each input
SCORE_MAX = 13
INTEGER_KINDS = VOTE, TABLE, RECIPROCAL, LOGARITHM, CURVE
#: These kinds compare a rank with the number of observations.
SIZED_KINDS = VOTE, DECAY, CURVE

#: What a step reads: ranks, scores of mean 0 and standard deviation 1, scores from 0 to 1, or the
#: scores as they are.
RANKS, Z_SCORES, UNIT_SCORES, RAW_SCORES = range(4)
#: A step that has this `tie_stream` keeps its ties. A cascade's stages count up from the second.
NO_TIE_STREAM, FIRST_STAGE_STREAM = -1, 512


class Step(NamedTuple):
    """One step of a program, which holds it as a row of integers."""

    kind: int
    reads: int
    row: int  # of the table, for its result
    column: int  # the fuser that it completes, or -1
    shared: int  # whether later steps read its row
    wide: int  # whether its values need 64 bits, as those of all kinds after VOTE do
    margin: int  # if not 0, `quick_keys` serve, and are right to so many units in the last place
    tie_stream: int  # from which its random tie-breaks come
    fingerprint: int  # of what it computes, whatever its place in the program
    failed: int  # set by the kernel if a user's fuser fails
    inputs_at: int  # where the program's integers list the rows that it reads
    integers_at: int
    integers_end: int
    reals_at: int
    reals_end: int
    gate: int  # the earlier step whose top it ranks, or -1
    keep: int  # the most observations that go on to the next stage, or -1


FAILED = Step._fields.index("failed")


class Program(NamedTuple):
    """Fusers made ready for a number of models and observations."""

    steps: I64s  # (steps, fields of Step)
    integers: I64s
    reals: F64s
    models: int
    random_ties: bool
    size: int  # the observations that the tables and cuts are for
    unit: int  # 1 if the models have plain ranks, and 2 if they have doubled midranks


@inline
def step_at(program: Program, index: int) -> Step:
    """A program's row as a step."""
    at = program.steps[index]
    return Step(
        at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7],
        at[8], at[9], at[10], at[11], at[12], at[13], at[14], at[15], at[16],
    )  # fmt: skip


@inline
def operands(program: Program, step: Step) -> tuple[I64s, I64s, F64s]:
    """The rows that a step reads, its integers and its reals."""
    return (
        program.integers[step.inputs_at : step.integers_at],
        program.integers[step.integers_at : step.integers_end],
        program.reals[step.reals_at : step.reals_end],
    )
