"""Playing back the descent of one filter."""

import time
from types import MappingProxyType
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import QTimer

from convscope.state.jobs import Worker
from convscope.state.player import Player
from convscope.state.session import Session
from convscope_core.backward.learning import Descent, descend
from convscope_core.document import Document
from convscope_core.errors import InputError
from convscope_core.view import LearnView

FRAME_MILLISECONDS = 33


class Learner(Player):
    units = MappingProxyType({})

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session, self.view = session, LearnView()
        self.descent: Descent | None = None
        self.problem = ""
        self._asked_for: Document | None = None
        self._active = False
        self._worker = Worker(self, delivers_overtaken=True)
        self._clock = QTimer(self, interval=FRAME_MILLISECONDS)
        self._clock.timeout.connect(self._tick)
        self._last_tick = self._owed = 0.0
        session.changed.connect(self._follow_document)

    def set_active(self, active: bool) -> None:
        self._active = active
        self.pause()
        self._follow_document()

    def _follow_document(self) -> None:
        document = self._session.document
        if not self._active or document is self._asked_for:
            return
        self._asked_for = document

        def work() -> Descent | str:
            try:
                return descend(document)
            except InputError as error:
                return str(error)

        self._worker.submit(work, self._publish)

    def _publish(self, result: Descent | str) -> None:
        self.descent, self.problem = (None, result) if isinstance(result, str) else (result, "")
        self.changed.emit()

    @property
    def busy(self) -> bool:
        return self._worker.busy

    def set(self, **changes: Any) -> None:
        self.view = replace(self.view, **changes)
        self.changed.emit()

    @property
    def last(self) -> int:
        return len(self.descent.losses) - 1 if self.descent else 0

    @property
    def at(self) -> int:
        return min(self.view.step, self.last)

    @property
    def rate(self) -> float:
        return float(max(self.last, 30) ** self.view.speed)

    def play(self) -> None:
        self.playing, self._last_tick, self._owed = True, time.monotonic(), 0
        self._clock.start()
        self.set(step=0 if self.at == self.last else self.at)

    def pause(self) -> None:
        self.playing = False
        self._clock.stop()
        self.changed.emit()

    def _tick(self) -> None:
        now = time.monotonic()
        count, self._owed = divmod(self._owed + min(now - self._last_tick, 0.1) * self.rate, 1)
        self._last_tick = now
        if count:
            self.set(step=self.at + int(count))
        if self.at == self.last:
            self.pause()

    def step(self, count: int) -> None:
        self.pause()
        self.set(step=max(self.at + count, 0))

    def scrub(self, progress: float) -> None:
        """Most happens early, so the early steps get most of the slider."""
        self.pause()
        self.set(step=round(progress**2 * self.last))

    @property
    def unit(self) -> str:
        return ""

    @property
    def speed(self) -> float:
        return self.view.speed

    @property
    def progress(self) -> float:
        return float((self.at / max(self.last, 1)) ** 0.5)

    @property
    def status(self) -> str:
        return f"Step {self.at:,} of {self.last:,}"

    @property
    def pace(self) -> str:
        return f"{self.rate:,.0f} steps a second"

    def set_speed(self, speed: float) -> None:
        self.set(speed=speed)
