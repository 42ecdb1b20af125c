"""What the transport moves on the pages of Signals, and on Sharing's counts."""

import bisect
from collections.abc import Sequence

from convscope.state.frame_player import FramePlayer
from convscope_core.demos.sharing.counts import Counts, growth
from convscope_core.demos.sharing.settings import CountView
from convscope_core.demos.signals.settings import SAMPLE_RATE, SignalView
from convscope_core.demos.signals.sliding import Slide, slide_of
from convscope_core.util.numbers import number_text

FLIP_FRAMES = 150
SLIDE_FRAMES = 800
OPENING_SHIFT = 0.125
"""Where the slide stands at first, as a share of its reach."""
OPENING_SAMPLE = 160


class ShiftPlayer(FramePlayer[SignalView]):
    """Plays the convolution of two functions. First g turns over and goes to the start, and then it slides."""

    @property
    def slide(self) -> Slide:
        return slide_of(self.session.document.signals)

    @property
    def shift(self) -> float:
        slide = self.slide
        shift = self.view.shift
        return slide.nearest(OPENING_SHIFT * slide.reach if shift is None else shift)

    @property
    def stops(self) -> Sequence[int]:
        steps = 2 * self.slide.reach * (1 if self.slide.discrete else 4)
        return [0, FLIP_FRAMES // 2, *range(FLIP_FRAMES, FLIP_FRAMES + SLIDE_FRAMES + 1, SLIDE_FRAMES // steps)]

    @property
    def frame(self) -> int:
        if self.view.flip < 1:
            return round(self.view.flip * FLIP_FRAMES)
        return FLIP_FRAMES + round((self.shift / self.slide.reach + 1) / 2 * SLIDE_FRAMES)

    def show_frame(self, frame: int) -> None:
        shift = (2 * (frame - FLIP_FRAMES) / SLIDE_FRAMES - 1) * self.slide.reach
        self.set(flip=min(frame / FLIP_FRAMES, 1.0), shift=self.slide.nearest(shift))

    def go(self, shift: float) -> None:
        self.pause()
        self.set(flip=1.0, shift=self.slide.nearest(shift))

    @property
    def status(self) -> str:
        if self.view.flip < 1:
            return "Flip g"
        return f"Shift {'n' if self.slide.discrete else 'x'} = {number_text(self.shift)}"


class SamplePlayer(FramePlayer[SignalView]):
    """Plays the filtering of a signal, a sample to a frame."""

    @property
    def stops(self) -> Sequence[int]:
        return range(SAMPLE_RATE)

    @property
    def frame(self) -> int:
        return OPENING_SAMPLE if self.view.shift is None else round(min(max(self.view.shift, 0), SAMPLE_RATE - 1))

    def show_frame(self, frame: int) -> None:
        self.set(shift=float(frame))

    def go(self, shift: float) -> None:
        self.scrub(min(max(shift / (SAMPLE_RATE - 1), 0), 1))

    @property
    def status(self) -> str:
        return f"Sample n = {self.frame}"


class GrowthPlayer(FramePlayer[CountView]):
    """Plays the growth of the image whose weights are counted."""

    @property
    def counts(self) -> Counts:
        setup = self.session.document.counts
        return Counts(setup, min(max(self.view.side or setup.side, setup.kernel), setup.side))

    @property
    def _sides(self) -> list[int]:
        return growth(self.session.document.counts)

    @property
    def stops(self) -> Sequence[int]:
        """The frames at which the side has doubled, with the first and the last."""
        sides = self._sides
        return [frame for frame, side in enumerate(sides) if side.bit_count() == 1 or side in (sides[0], sides[-1])]

    @property
    def frame(self) -> int:
        return bisect.bisect_left(self._sides, self.counts.side)

    def show_frame(self, frame: int) -> None:
        sides = self._sides
        self.set(side=sides[frame] if frame < len(sides) - 1 else None)

    @property
    def status(self) -> str:
        return f"Image {self.counts.side:,} × {self.counts.side:,}"
