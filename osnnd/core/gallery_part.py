"""Consecutive rows of a gallery, which its edited versions share, together with their index."""

from functools import partial
from typing import TYPE_CHECKING, Any

from osnnd.core.joined import Rows
from osnnd.core.rows import require_finite
from osnnd.core.search.blas_index import BlasIndex
from osnnd.core.search.neighbours import Index
from osnnd.core.search.points import UnitRows
from osnnd.core.search.single_class import SingleClassIndex, stand_in_classes
from osnnd.core.types import Ints, Metric

if TYPE_CHECKING:
    from osnnd.core.search.kernel import KernelIndex


class GalleryPart:
    """It keeps `rows` without copying, so do not change them. Their classes are the gallery's."""

    def __init__(self, rows: Rows, metric: Metric) -> None:
        require_finite(rows)
        self.rows = rows
        self.metric = metric
        self.points = (
            UnitRows(rows) if metric == "cosine" else rows
        )  # what distances are measured to
        # By whether the sketch may be projected, which is of little use for the k nearest rows.
        self._kernels: dict[bool, KernelIndex] = {}
        self._plans: dict[bool, Any] = {}
        self._planned_rows = len(rows)

    def __getstate__(self) -> dict[str, Any]:
        """An index suits only the CPU that it was made on."""
        return {**vars(self), "_kernels": {}, "_plans": {}}

    def reuse_plan_of(self, other: "GalleryPart") -> None:
        """Skip the slow choice of a sketch, if the rows are mostly those of `other`."""
        if not self._plans and abs(len(self.rows) - other._planned_rows) <= other._planned_rows / 4:
            self._plans, self._planned_rows = dict(other._plans), other._planned_rows

    def index(self, codes: Ints, compiled: bool, for_nearest: bool = False) -> Index:
        """For the rows under these classes, without those whose class is `NONE`.

        The compiled index is built once, and after that only relabelled. It raises `ImportError`
        without numba, and `OverflowError` for an extreme scale.
        """
        make = partial(self._compiled, may_project=not for_nearest) if compiled else self._blas
        if (lone := stand_in_classes(codes)) is None:
            return make(codes)
        code, halves = lone
        return SingleClassIndex(None if halves is None else make(halves), code)

    def _blas(self, codes: Ints) -> Index:
        return BlasIndex(self.points, codes, self.metric)

    def _compiled(self, codes: Ints, may_project: bool) -> Index:
        from osnnd.core.search.kernel import KernelIndex

        if may_project not in self._kernels:
            plan = self._plans.get(may_project)
            kernel = KernelIndex(self.points, codes, self.metric, plan, may_project)
            for kind in {may_project, kernel.plan.axes is not None}:  # a plain sketch serves both
                self._kernels.setdefault(kind, kernel)
                self._plans.setdefault(kind, kernel.plan)
        return self._kernels[may_project].relabelled(codes)
