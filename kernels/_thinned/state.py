"""What the thinned pass is given, and the memory that it works in."""

from typing import NamedTuple

from .._arrays import F32s, F64s, I64s, U32s
from .._pass.draw import Draw
from .._pass.sampling import Sampler
from .._pass.ties import Reporting

#: What random numbers are used for. Each use has a key of its own in every replicate.
HEADS, HEAD_NORMALS, CUTS, LOWEST, COUNTS, PARTICLES, ARRIVALS, TIES, BINS = (
    use << 32 for use in range(1, 10)
)


class Population(NamedTuple):
    """A scenario made ready for thinning. A "normal" is a score on the negatives' N(0, 1) scale."""

    draw: Draw  # with no negatives, since it draws only the positives
    sampler: Sampler
    reporting: Reporting
    negatives: int
    head: int  # the negatives that are expected in one model's head
    threshold: float  # the normal at which a head begins
    cdf: F64s  # the normal distribution function, at its knots
    correlation: F64s  # (models, models), of the negatives
    df: float  # of the negatives' copula, or 0
    head_scales: F32s  # as `Copula.scales`, for one more degree of freedom
    cut_normals: F64s  # the normals of `reporting.cuts`
    tied: bool  # whether any model has ratings or a top


class Rows(NamedTuple):
    """One replicate's held rows, with the positives first."""

    keys: U32s  # (models + 1, padded): the positives of the whole run of replicates
    latents: U32s  # (models + 1, padded): independent float32 normals, for one head
    mixed: U32s  # (models, padded): the same, correlated
    normals: F64s  # (models, rows)
    weights: I64s  # (rows,): the observations that each stands for
    table: F64s  # (models and results, rows): doubled midranks
    expected_ranks: F32s  # (models, KNOTS): a normal's rank, among the run's first positives
    scores: F64s  # (models, rows), if a fuser reads scores
    scaled: F64s  # the same, standardised for one step
    ends: I64s  # (models, grades + 1): the observations above each grade, and then all
    unlisted: F64s  # (models,): the score of what lies below a model's top
    nodes: F64s  # (2, rows and knots): scores and weights from which a model's moments are found
    arrivals: F64s  # the times of a Poisson process
    values: I64s  # (rows,): what the rows are being ranked by
    order: U32s  # (rows,): the rows by their values
    entries: I64s  # (rows,): where the rows' values would stand in a pool
    places: I64s  # (3, positives): by rank, each one's row, those above its tie, and those through
    distinct: I64s  # (rows,): to work in, such as for the ranks within one tie


class Pools(NamedTuple):
    """Each step's pool, as a table of its distinct values in rising order."""

    sizes: I64s  # (steps,)
    latest_rows: I64s  # (1,): how many rows the latest pool was drawn with
    values: I64s  # (steps, entries)
    expected: F64s  # (steps, entries + 1): the pool's weight below each value, and then all of it
    with_held: F64s  # the same with the held rows of the replicate that drew it, for shared steps
    scales: F64s  # (steps, models, 2): the origin and factor of standardised scores
    inputs: F64s  # (inputs, rows): what the latest pool's rows read, if they are to be looked at
    points: F32s  # (dimensions, rows): their independent normals, if a pilot is to learn from them
    sources: I64s  # (entries,): if `inputs` are kept, the row that has each value, or -1


class Chains(NamedTuple):
    """Where a pool is drawn. An array's last axis runs over the chains, or the rows of a sweep."""

    states: F32s  # (dimensions, chains): independent normals, from which a row follows
    proposals: U32s  # the same, as bits
    normals: U32s  # (models + 1, chains): float32; the last row has the copula's scales
    table: F64s  # (models and results, chains)
    values: I64s  # (3, chains): of the states, of the proposals, and of a step that they read
    guides: F32s  # (2, chains): what orders equal values, of the states and of the proposals
    highest: F32s  # (chains,): each proposal's greatest normal
    found: I64s  # (chains,): places in a pool
    seeds: F32s  # (8 * chains + 1, dimensions + 1): states for the next level, each with its guide
    seed_values: I64s
    row_values: I64s  # the pool's rows as they are drawn, and then the held rows
    row_weights: F64s
    row_order: U32s
    spare: F64s  # for `step_values`
