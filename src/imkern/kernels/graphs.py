"""Walk and tree-walk kernels on graphs (Harchaoui and Bach 2007)."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone

from imkern.kernels import graph_loops, local, steps
from imkern.kernels.base import OnePass
from imkern.kernels.family import Family
from imkern.runtime import require
from imkern.runtime.errors import require_choice, require_count, require_number
from imkern.runtime.lanes import WIDTH, aligned_zeros
from imkern.runtime.settings import require_memory
from imkern.structures import Graphs
from imkern.structures.graphs import Attribute
from imkern.structures.ragged import spans

MAX_DEPTH, MAX_ARITY = 100, 16  # set by hand, far beyond any useful setting
BYTES_PER_STEP = 150  # while they are laid out
_LARGEST_LOG = 709  # e^710 overflows float64


class _Recursion(NamedTuple):
    """What decides the values at every depth."""

    rate: float
    arity: int
    lam: float
    branching: float
    area_power: float
    balanced: bool


class _GraphKernel(OnePass):
    takes = Graphs
    positive_semidefinite = True
    depth: int
    mu: float
    area_power: float
    balanced: bool
    normalize: bool
    tottering: bool
    attribute: Attribute
    vertex_kernel: str

    def parts(self, X: Any, Y: Any) -> list[np.ndarray]:
        # A pair of vertices gets the share of the walks that are rooted there.
        X, Y = self._accept(X), self._accept(Y)
        require(len(X) == 1, "parts takes a collection of one graph as X")
        x, rows = self._lay_out([self], X)
        last = self.depth - 1
        matrices = []
        for j in range(len(Y)):
            y, columns = self._lay_out([self], Y[j : j + 1])
            _, work = _recur(x, y, _plan([self])[0])
            # Steps write to two matrices in turn, and each step swaps the rows with the columns.
            turn = last % 2
            t = work[graph_loops.T + turn if last else graph_loops.BASE]
            t = t.T if turn else t
            shares = x.roots[0, last, : len(rows), None] * t[: len(rows), : len(columns)]
            shares = shares.astype(np.float64) * y.roots[0, last, : len(columns)]
            if not self.normalize:
                shares *= np.exp(x.log_norms[0, last, 0] + y.log_norms[0, last, 0])
            matrices.append(np.zeros((X.sizes[0], Y.sizes[j])))
            np.add.at(matrices[-1], np.ix_(rows, columns), shares)
        return matrices

    def _recursion(self) -> _Recursion:
        rate = local.INFINITE_RATE if self.vertex_kernel == "exact" else min(self.mu, local.INFINITE_RATE)
        return _Recursion(
            rate, arity=1, lam=1.0, branching=1.0, area_power=self.area_power, balanced=bool(self.balanced)
        )

    def _metric(self) -> int:
        return local.METRICS[self.vertex_kernel]

    def _with_rate(self, rate: float) -> Self:
        return clone(self).set_params(mu=rate)

    def _gap(self) -> float:
        return 0.0

    def _check_settings(self) -> None:
        require_count("depth", self.depth, most=MAX_DEPTH)
        require_number("mu", self.mu, zero=True)
        require_number("area_power", self.area_power, zero=True)
        require_choice("vertex_kernel", self.vertex_kernel, local.METRICS)
        for name in ("balanced", "normalize", "tottering"):
            require(not isinstance(getattr(self, name), str), f"{name} must be True or False, and not a text")

    def _accept(self, X: Any) -> Graphs:
        G = super()._accept(X)
        require(
            G.cyclic or self._recursion().arity == 1,
            "a tree-walk branches over neighbours that follow one another around a vertex, but these graphs "
            "have no cyclic order of neighbours; use Walk, or build the graphs from a planar embedding",
        )
        states = (G.sizes + (not self.tottering) * G._edges.sizes).max(initial=0)
        require_memory(4 * graph_loops.N_MATRICES * states**2, f"a walk over {states} states", "Use smaller graphs")
        # Each variant multiplies the steps from a vertex by about its degree.
        if power := (not self.tottering) + bool(self._gap()):
            counts = G._vertices.flat("degrees").astype(np.float64) ** (1 + power)
            most = np.bincount(np.repeat(np.arange(len(G)), G.sizes), counts).max(initial=0)
            most = min(most, float(states) ** 2)
            way_out = "Use graphs of lower degree, or let the walks totter and have no gaps"
            require_memory(BYTES_PER_STEP * most, f"a walk over {most:.0f} steps", way_out)
        return G

    def _pass_key(self) -> Any:
        return _GraphKernel, repr(self.attribute), self.vertex_kernel, bool(self.tottering), self._gap()

    def _effort(self, members: Sequence[Any]) -> float:
        # Rough ratios of running times, set by hand. They size the tiles and change no value.
        passes = _plan(members)[0]
        per_step = np.where(passes.arities == 1, 0.4, 1.5 * passes.arities)
        plain = float(2 + per_step @ (passes.depths - 1))
        for_edge_states = 1 if self.tottering else 30
        for_gaps = 4 if self._gap() else 1
        return plain * for_edge_states * for_gaps

    def _prepare_all(self, members: Sequence[Any], X: Graphs) -> graph_loops.Block:
        return self._lay_out(members, X)[0]

    def _lay_out(self, members: Sequence[Any], G: Graphs) -> tuple[graph_loops.Block, np.ndarray]:
        """The weighed block, and the vertex of each of its states."""
        passes, recursions, _ = _plan(members)
        states = steps.plain_states(G)
        if not self.tottering:
            states = steps.without_tottering(states)
        if self._gap():
            states = steps.with_gaps(states, self._gap())
        moves, sizes, vertices = steps.lay_out(states, len(G), passes.arities.max())

        attributes = G._attribute_values(self.attribute)[vertices]
        log_lengths = 0.0
        if self.vertex_kernel == "linear":  # the loops want a vertex kernel with a unit diagonal
            lengths = np.linalg.norm(attributes.astype(np.float64), axis=1)
            attributes = attributes / np.where(lengths > 0, lengths, 1)[:, None]
            log_lengths = np.log(lengths, where=lengths > 0, out=np.full_like(lengths, -np.inf))
        parts = local.lay_out(attributes, sizes, self._metric())

        # ½ ln b(r, r) = ½ ln λ + γ ln A_r + ½ ln k(r, r), per recursion and state.
        log_areas = np.log(G._vertices.flat("weights")[vertices].astype(np.float64))
        log_own = np.zeros((len(recursions), len(moves.degrees)))
        log_own[:, spans(parts.first[:-1] * WIDTH, sizes)] = [
            np.log(recursion.lam) / 2 + recursion.area_power * log_areas + log_lengths for recursion in recursions
        ]

        shape = passes.wanted.shape
        intervals = aligned_zeros(*shape, passes.arities.max(), len(moves.heads))
        roots = aligned_zeros(*shape, len(moves.degrees))
        log_norms = np.zeros((*shape, len(G)))
        block = graph_loops.Block(parts, moves, intervals, roots, log_norms)
        work, gathered = _workspace(block, block)
        scratch = np.empty((2 + passes.arities.max(), len(gathered)))
        graph_loops.weigh(block, passes, log_own, work, gathered, scratch)
        return block, vertices

    def _block_all(self, members: Sequence[Any], X: Any, Y: Any) -> np.ndarray:
        passes, _, layers = _plan(members)
        values = _recur(X, Y, passes)[0][layers]
        left, right = X.log_norms[layers][:, :, None], Y.log_norms[layers][:, None, :]
        raw = np.array([not member.normalize for member in members])
        values[raw] *= _unnormalised(left[raw] + right[raw])
        both_empty = (left == -np.inf) & (right == -np.inf)  # normalised, these score 1
        return values + (~raw[:, None, None] & both_empty)

    def _diagonal_all(self, members: Sequence[Any], X: Any, prepared: Any) -> np.ndarray:
        block = prepared or self._prepare_all(members, X)
        _, _, layers = _plan(members)
        logs = block.log_norms[layers]
        return np.array([np.ones(len(X)) if m.normalize else _unnormalised(2 * log) for m, log in zip(members, logs)])


def _unnormalised(log_scale: np.ndarray) -> np.ndarray:
    largest = log_scale.max(initial=0)
    require(largest < _LARGEST_LOG, f"the kernel's value is about e^{largest:.0f}, beyond float64; use normalize=True")
    return np.exp(log_scale)


def _plan(members: Sequence[Any]) -> tuple[graph_loops.Passes, list[_Recursion], tuple[list[int], list[int]]]:
    """The distinct recursions, and at which pass and depth each member is found."""
    own = [member._recursion() for member in members]
    recursions = sorted(set(own))
    pass_indices = [recursions.index(recursion) for recursion in own]
    depth_indices = [member.depth - 1 for member in members]
    layers = pass_indices, depth_indices
    wanted = np.zeros((len(recursions), max(depth_indices) + 1), bool)
    wanted[layers] = True
    rates, arities, _, branching, _, balanced = np.array(recursions, np.float64).T.copy()
    depths = (wanted * np.arange(1, wanted.shape[1] + 1)).max(1)
    log_branching = np.log(branching, where=branching > 0, out=np.full_like(branching, -np.inf))
    passes = graph_loops.Passes(depths, arities.astype(np.int64), rates, log_branching, balanced > 0, wanted)
    return passes, recursions, layers


def _recur(x: graph_loops.Block, y: graph_loops.Block, passes: graph_loops.Passes) -> tuple[np.ndarray, np.ndarray]:
    """The normalised values by pass and depth, and the workspace as the last pair left it."""
    out = np.zeros((*passes.wanted.shape, len(x.labels.sizes), len(y.labels.sizes)))
    work, gathered = _workspace(x, y)
    graph_loops.graph_block(x, y, passes, x is y, work, gathered, out)
    return out, work


def _workspace(x: graph_loops.Block, y: graph_loops.Block) -> tuple[np.ndarray, np.ndarray]:
    work = local.workspace(graph_loops.N_MATRICES, x.labels, y.labels)
    slots = max(np.diff(block.steps.slots).max(initial=1) for block in (x, y))
    return work, aligned_zeros(work.shape[1], (slots | 1) * WIDTH)


class Walk(_GraphKernel):
    """The sum, over all pairs of walks of ``depth`` vertices, of the product of b over the aligned vertices.

    b(r, s) = (A_r A_s)^γ k(r, s), where A is a vertex's weight. Positive semidefinite.
    Costs O(n m (bins + depth · degree)) per pair of graphs.

    Parameters
    ----------
    depth : int, default=3
        The number of vertices from the root to the end of a walk, at most 100.
    mu : float, default=0.3
        μ, the rate of the vertex kernel. Its effect compounds, so lower it as the depth grows.
    area_power : float, default=0.3
        γ, the power of the vertices' weights. 0 ignores them.
    balanced : bool, default=False
        Divide each step by its self-similarities, so that well-connected vertices do not take over.
    normalize : bool, default=True
        Scale to a unit diagonal.
    tottering : bool, default=True
        Whether a walk may step straight back. Forbidding it costs about degree² times more.
    gap : float, default=0.0
        The factor for skipping one vertex, in either graph. 0 allows no gaps.
    attribute : str or sequence of str, default=None
        The vertices' attribute to compare, or several to use side by side. By default the first.
    vertex_kernel : {"chi2", "gaussian", "linear", "exact"}, default="chi2"
        The vertex kernel k: exp(−μχ²); exp(−μ‖x − y‖²); x · y; or 1 for equal attributes and else 0.

    References
    ----------
    - Harchaoui and Bach (2007). Image classification with segmentation graph kernels. CVPR.
    - Mahé, Ueda, Akutsu, Perret and Vert (2004). Extensions of marginalized graph kernels. ICML. The walks without
      tottering.

    Examples
    --------
    A path of three like vertices has four walks of two vertices, so it scores 4² with itself.

    >>> path = ([[1], [0, 2], [1]], [[1.0]] * 3, [1, 1, 1])
    >>> Walk(depth=2, normalize=False)([path]).round(4)
    array([[16.]])
    """

    def __init__(
        self,
        *,
        depth: int = 3,
        mu: float = 0.3,
        area_power: float = 0.3,
        balanced: bool = False,
        normalize: bool = True,
        tottering: bool = True,
        gap: float = 0.0,
        attribute: Attribute = None,
        vertex_kernel: str = "chi2",
    ) -> None:
        self.depth = depth
        self.mu = mu
        self.area_power = area_power
        self.balanced = balanced
        self.normalize = normalize
        self.tottering = tottering
        self.gap = gap
        self.attribute = attribute
        self.vertex_kernel = vertex_kernel

    def _gap(self) -> float:
        return self.gap

    def _check_settings(self) -> None:
        super()._check_settings()
        require_number("gap", self.gap, zero=True)


class TreeWalk(_GraphKernel):
    """A walk kernel whose walks may branch into up to ``arity`` neighbours that follow one another.

    With b(r, s) = (A_r A_s)^γ k(r, s), where A is a vertex's weight::

        T₁ = λb      T_p(r, s) = λ b(r, s) Σ_a ν^(a−1) Σ_{I,J} Π_i T_{p−1}(I_i, J_i)

    I and J are the intervals of ``a`` neighbours around r and s, so branching needs graphs with a cyclic order.
    The kernel is Σ T_depth. Positive semidefinite. Costs O(n m (bins + depth · arity · degree²)) per pair of graphs.

    Parameters
    ----------
    depth : int, default=3
        The number of vertices from the root to the end of a walk, at most 100.
    arity : int, default=3
        α, the most branches at one vertex, at most 16.
    mu : float, default=0.3
        μ, the rate of the vertex kernel. Its effect compounds, so lower it as the depth grows.
    lam : float, default=0.1
        λ, a factor per vertex. Below a critical value branching adds nothing, and above it the matrix is the
        identity. Ignored when ``balanced``, which has no such cliff.
    area_power : float, default=0.3
        γ, the power of the vertices' weights. 0 ignores them.
    branching : float, default=1.0
        ν, a factor per extra branch.
    balanced : bool, default=False
        Divide each step by its self-similarities, so that well-connected vertices do not take over.
    normalize : bool, default=True
        Scale to a unit diagonal.
    tottering : bool, default=True
        Whether a walk may step straight back. Forbidding it costs about degree² times more.
    attribute : str or sequence of str, default=None
        The vertices' attribute to compare, or several to use side by side. By default the first.
    vertex_kernel : {"chi2", "gaussian", "linear", "exact"}, default="chi2"
        The vertex kernel k: exp(−μχ²); exp(−μ‖x − y‖²); x · y; or 1 for equal attributes and else 0.

    References
    ----------
    Harchaoui and Bach (2007). Image classification with segmentation graph kernels. CVPR.
    """

    def __init__(
        self,
        *,
        depth: int = 3,
        arity: int = 3,
        mu: float = 0.3,
        lam: float = 0.1,
        area_power: float = 0.3,
        branching: float = 1.0,
        balanced: bool = False,
        normalize: bool = True,
        tottering: bool = True,
        attribute: Attribute = None,
        vertex_kernel: str = "chi2",
    ) -> None:
        self.depth = depth
        self.arity = arity
        self.mu = mu
        self.lam = lam
        self.area_power = area_power
        self.branching = branching
        self.balanced = balanced
        self.normalize = normalize
        self.tottering = tottering
        self.attribute = attribute
        self.vertex_kernel = vertex_kernel

    def _recursion(self) -> _Recursion:
        lam = 1.0 if self.balanced else self.lam
        return super()._recursion()._replace(arity=self.arity, lam=lam, branching=self.branching)

    def _check_settings(self) -> None:
        super()._check_settings()
        require_count("arity", self.arity, most=MAX_ARITY)
        require_number("lam", self.lam)
        require_number("branching", self.branching, zero=True)


def walk_bank(**settings: Any) -> Family:
    """The paper's bank of 100 kernels: depths 1 to 10, at ten settings of arity and γ. It takes one pass.

    The authors' slides list only the kernels that were selected: arities 1 and 3, at γ = 0, 0.3 and 0.6. The other
    four settings are ours: arity 1 at γ = 0.15, 0.45, 0.8 and 1.

    Parameters
    ----------
    **settings : dict
        Passed to every :class:`TreeWalk`: any of its settings but ``depth``, ``arity`` and ``area_power``.

    Returns
    -------
    Family
        With names such as ``"depth=2, arity=3, area_power=0.3"``.

    References
    ----------
    Harchaoui and Bach (2007). Image classification with segmentation graph kernels. CVPR.
    """
    published = product((1, 3), (0.0, 0.3, 0.6))  # (arity, γ)
    added = product((1,), (0.15, 0.45, 0.8, 1.0))
    shapes = [*published, *added]
    return Family(
        {
            f"depth={depth}, arity={arity}, area_power={power}": TreeWalk(
                depth=depth, arity=arity, area_power=power, **settings
            )
            for arity, power in sorted(shapes)
            for depth in range(1, 11)
        }
    )
