"""What the thinned pass is given, and the memory that it works in."""

from typing import NamedTuple

from .._arrays import F32s, F64s, I64s, U32s
from .._pass.draw import Draw
from .._pass.sampling import Sampler
from .._pass.steps import Program
from .._pass.ties import Reporting
from .._sort.scratch import Scratch

#: What random numbers are used for. Each use has a key of its own in every replicate.
HEADS, HEAD_NORMALS, CUTS, LOWEST, COUNTS, PARTICLES, ARRIVALS, TIES, BINS, SCATTER = (
    use << 32 for use in range(1, 11)
)
#: A row that has dropped out of a cascade has this value, which is past that of any other, plus
#: the doubled rank at which it dropped out.
DROPPED = 0x7FF0000000000001


class Kinds(NamedTuple):
    """The kinds of negatives, the ordinary one first. The tables are empty if it is the only one.

    With look-alikes, a "normal" in this pass is on the scale where all negatives together are
    N(0, 1). So heads and ranks work as they do without them, and each kind is thinned on its own.
    """

    counts: F64s  # (kinds,): how many there are on average
    in_heads: F64s  # (kinds, models): how many of those each head has
    warps: F32s  # (kinds, models, KNOTS): a latent normal's normal
    steps: F64s  # (models, 2, points): rising normals among the ordinary negatives, and among all
    unwarps: F64s  # (models, KNOTS): a normal's equal among the ordinary negatives


class Population(NamedTuple):
    """A scenario made ready for thinning. A "normal" is a score on the negatives' N(0, 1) scale."""

    draw: Draw  # with no negatives, since it draws only the positives
    sampler: Sampler
    reporting: Reporting
    negatives: int
    kinds: Kinds
    head: int  # the negatives that are expected in one model's head
    threshold: float  # the normal at which a head begins
    cdf: F64s  # the normal distribution function, at its knots
    correlation: F64s  # (models, models), of the negatives
    df: float  # of the negatives' copula, or 0
    head_scales: F32s  # as `Copula.scales`, for one more degree of freedom
    cut_normals: F64s  # the normals of `reporting.cuts`
    guide_caps: F32s  # (models,): the normal past which a score no longer adds to a guide
    tied: bool  # whether any model has ratings or a top


class Target(NamedTuple):
    """The step of the fusers' program for which negatives are being drawn, and their kind."""

    population: Population
    program: Program
    step: int
    kind: int


class Places(NamedTuple):
    """Where one ranking puts the positives, from the highest to the lowest."""

    rows: I64s
    above: I64s  # the observations above each one's tie
    through: I64s  # those above it or within it


class Rows(NamedTuple):
    """One replicate's held rows, with the positives first."""

    held: I64s  # (1,): how many there are
    held_of_kind: I64s  # (kinds,): the negatives among them
    keys: U32s  # (models + 1, padded): the positives of the whole bundle of replicates
    latents: U32s  # (models + 1, padded): independent float32 normals, for one head
    mixed: U32s  # (models, padded): the same, correlated
    normals: F64s  # (models, padded rows)
    weights: I64s  # (rows,): the observations that each stands for
    table: F64s  # (models and results, rows): doubled midranks
    expected_ranks: F32s  # (models, KNOTS + 1): see `tabulate_ranks`
    scores: F64s  # (models, rows), if a fuser reads scores
    scaled: F64s  # the same, standardised for one step
    ends: I64s  # (models, grades + 1): the observations above each grade, and then all
    unlisted: F64s  # (models,): the score of what lies below a model's top
    nodes: F64s  # (2, rows and knots): scores and weights from which a model's moments are found
    arrivals: F64s  # the times of a Poisson process
    scatter: U32s  # two float32 normals for each positive, which `count_to` takes
    values: I64s  # (rows,): what the rows are being ranked by
    order: U32s  # (rows,): the rows by their values
    entries: I64s  # (rows,): where the rows' values would stand in a bank
    places: Places
    distinct: I64s  # (rows,): to work in, such as for the ranks within one tie
    members: U32s  # (rows,): those that have reached a cascade's stage
    spans: I64s  # (rows, 2): as `above` and `through`, under the latest step that others read
    dropped: I64s  # (rows,): each one's value if it has dropped out of a cascade, or 0
    survivors: I64s  # (3,): those that passed its last cut, those of them not held, and a spare


class Banks(NamedTuple):
    """Each step's bank, as a table of its distinct values in rising order."""

    sizes: I64s  # (steps,)
    values: I64s  # (steps, entries)
    expected: F64s  # (steps, entries + 1): the bank's weight below each value, and then all of it
    with_held: F64s  # the same with the held rows of the replicate that drew it, for shared steps
    scales: F64s  # (steps, models, 2): the origin and factor of standardised scores
    cuts: F64s  # (steps,): the rank in `with_held` down to which rows pass a gate
    survivors: I64s  # (steps,): how many passed it in the replicate that drew the bank


class Drawn(NamedTuple):
    """The rows of the latest bank, in the order in which they were drawn.

    The last four fields are empty unless Python is going to look at the rows.
    """

    size: I64s  # (1,)
    values: I64s  # the bank's rows, and then the held rows
    weights: F64s
    order: U32s  # the rows by their values
    points: F32s  # (dimensions, rows): their independent normals
    inputs: F64s  # (inputs, rows): what the step read of them
    sources: I64s  # (entries,): a row that has each of the bank's values, or -1
    counts: I64s  # (entries + 1,): the negatives that a replicate has below each value, or -1


class Batch(NamedTuple):
    """Some negatives outside the heads, which `evaluate` is given. The last axis runs over them."""

    points: U32s  # (dimensions, width): independent float32 normals, from which all else follows
    normals: U32s  # (models + 1, width): float32; the last row has the copula's scales
    highest: F32s  # each one's greatest normal
    table: F64s  # (models and results, width)
    values: I64s
    guides: F32s  # what orders equal values
    earlier_values: I64s  # under a step that the target reads
    entries: I64s  # where those would stand in that step's bank
    dropped: I64s  # as in `Rows`
    spare: F64s  # for `step_values`


class Chains(NamedTuple):
    """The Markov chains of splitting, and the states that they save for the next level."""

    points: F32s  # (dimensions, width)
    values: I64s
    guides: F32s
    moving: U32s  # whether each accepts its proposal
    seeds: F32s  # (seeds, dimensions)
    seed_values: I64s
    seed_guides: F32s


class Lines(NamedTuple):
    """What a batch that is drawn along directions needs."""

    axes: F32s  # (dimensions, width): each row's direction, or zeros for a plain row
    distances: F32s
    densities: F32s


class Workspace(NamedTuple):
    """One thread's memory."""

    rows: Rows
    banks: Banks
    drawn: Drawn
    batch: Batch
    chains: Chains
    lines: Lines
    curve: F64s
    scratch: Scratch
    interrupted: I64s  # (1,): another thread sets it to make a kernel return at once
