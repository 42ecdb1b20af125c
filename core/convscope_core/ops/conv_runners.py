"""A whole convolution and its gradients, worked band by band so that no padded copy of the input is made."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from convscope_core.kernels import moves
from convscope_core.kernels.command_buffer import now
from convscope_core.ops.conv_schedule import (
    Geometry,
    Job,
    Schedule,
    forward_schedule,
    input_gradient_schedule,
    kernel_gradient_schedule,
)
from convscope_core.ops.geometry import Window
from convscope_core.util.arrays import Array, aligned_empty, converted
from convscope_core.util.threads import DEFAULT_THREADS, share

SMALL_KERNEL = 15 * 15
"""A kernel with more taps is summed in 64 bits. In 32, a flat stretch of a photo would drift."""
SHORT_ROW = 512
"""A kernel gradient takes longer rows than this in 64 bits. Shorter ones are summed in 32, a few at a time."""
FEW_OUTPUTS = 128 * 128
"""With more outputs than this, those sums are added up in 64 bits."""


class _Pending(NamedTuple):
    """An array, and the work that will fill it."""

    result: Array
    schedule: Schedule
    do: Callable[[Job], None]


class Convolution:
    """Volumes come in stacks: (images, channels, rows, columns, lanes). Weights are (O, C/groups, kh, kw)."""

    def __init__(
        self, window: Window, weights: Array, groups: int = 1, lanes: int = 1, rows: range | None = None,
        columns: range | None = None,
    ) -> None:  # fmt: skip
        self._window, self._weights, self._groups, self._lanes = window, np.ascontiguousarray(weights), groups, lanes
        self._rows, self._columns = rows, columns

    def _geometry(self, images: int, dtype: np.dtype, converts: bool) -> Geometry:
        return Geometry(
            self._window, self._weights.shape, self._groups, self._lanes, images, self._rows, self._columns, dtype,
            converts,
        )  # fmt: skip

    @property
    def _working_weights(self) -> Array:
        is_large = math.prod(self._weights.shape[2:]) > SMALL_KERNEL
        return self._weights.astype(np.float64, copy=False) if is_large else self._weights

    def forward(self, stack: Array, bias: Array) -> Array:
        return self._finish(self._forward(stack, bias))[0]

    def kernel_gradient(self, stack: Array, grad_output: Array) -> Array:
        return self._finish(self._kernel_gradient(stack, grad_output))[0]

    def input_gradient(self, grad_output: Array) -> Array:
        return self._finish(self._input_gradient(grad_output))[0]

    def gradients(self, stack: Array, grad_output: Array) -> list[Array]:
        """Return the input's gradient and the kernel's."""
        return self._finish(self._input_gradient(grad_output), self._kernel_gradient(stack, grad_output))

    def transposed_gradients(self, stack: Array, grad_output: Array) -> list[Array]:
        """Like `gradients`, for the transposed convolution that `input_gradient` computes."""
        no_bias = np.zeros(len(self._weights), self._weights.dtype)
        return self._finish(self._forward(grad_output, no_bias), self._kernel_gradient(grad_output, stack))

    def _finish(self, *pending: _Pending) -> list[Array]:
        """Do all the jobs in one go, since starting and joining threads costs as much as a small layer."""
        jobs = [(each.do, job) for each in pending for job in each.schedule.jobs]

        def work(_worker: int, number: int) -> None:
            do, job = jobs[number]
            do(job)

        share(work, len(jobs), max(each.schedule.threads for each in pending))
        return [self._rounded(each.result) for each in pending]

    def _rounded(self, sums: Array) -> Array:
        if sums.dtype == self._weights.dtype:
            return sums
        with np.errstate(over="ignore"):
            return converted(sums, self._weights.dtype)

    def _forward(self, stack: Array, bias: Array) -> _Pending:
        weights = self._working_weights
        bias = bias.astype(weights.dtype, copy=False)
        geometry = self._geometry(len(stack), weights.dtype, stack.dtype != weights.dtype)
        schedule = forward_schedule(geometry, DEFAULT_THREADS)
        out = aligned_empty((len(stack), len(weights), *schedule.output_shape, self._lanes), weights.dtype)

        def do(job: Job) -> None:
            part, band, places = job
            buffer = band.buffer()
            for place in places:
                image, number = divmod(place, band.count)
                staged = band.stage(stack[image, part.channels], buffer, number)
                band.forward(staged, weights[part.filters], bias[part.filters], out[image, part.filters], number)

        return _Pending(out, schedule, do)

    def _kernel_gradient(self, stack: Array, grad_output: Array) -> _Pending:
        dtype = np.dtype(np.float64) if grad_output.shape[3] > SHORT_ROW else self._weights.dtype
        geometry = self._geometry(len(stack), dtype, stack.dtype != dtype)
        total = np.empty(self._weights.shape, np.float64 if grad_output[:, 0].size > FEW_OUTPUTS else dtype)

        def do(job: Job) -> None:
            part, band, places = job
            buffer = band.buffer()
            now(moves.clear, total[part.filters].ravel())
            for place in places:
                image, number = divmod(place, band.count)
                if number == 0:
                    gradient = converted(grad_output[image, part.filters], dtype)
                staged = band.stage(stack[image, part.channels], buffer, number)
                band.add_kernel_gradient(staged, gradient, total[part.filters], number)

        return _Pending(total, kernel_gradient_schedule(geometry, DEFAULT_THREADS), do)

    @property
    def _gathers_gradient(self) -> bool:
        """Each channel has one filter, so its gradient is the turned kernel's convolution. That is quicker."""
        is_plain = all(axis.stride == axis.spread == 1 and axis.mode == "zeros" for axis in self._window.axes)
        return is_plain and self._weights.shape[:2] == (self._groups, 1) and self._rows is self._columns is None

    def _input_gradient(self, grad_output: Array) -> _Pending:
        if self._gathers_gradient:
            turned = Convolution(self._window.reversed(), self._weights[..., ::-1, ::-1], self._groups, self._lanes)
            return turned._forward(grad_output, np.zeros(self._groups, self._weights.dtype))
        weights = self._working_weights
        geometry = self._geometry(len(grad_output), weights.dtype, converts=False)
        shape = (len(grad_output), weights.shape[1] * self._groups, *self._window.input_shape, self._lanes)
        grad_x = np.empty(shape, weights.dtype)

        def do(job: Job) -> None:
            part, band, places = job
            image, buffer = places[0] // band.count, band.buffer()
            own = np.ascontiguousarray(weights[part.filters, part.depth])
            gradient = converted(grad_output[image, part.filters], weights.dtype)
            now(moves.clear, grad_x[image, part.channels].ravel())
            for number in range(band.count):
                band.add_input_gradient(own, gradient, buffer, grad_x[image, part.channels], number)

        return _Pending(grad_x, input_gradient_schedule(geometry, DEFAULT_THREADS), do)
