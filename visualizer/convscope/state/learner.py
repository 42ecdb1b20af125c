"""Playing back the descent of one filter."""

from convscope.state.feed import Feed
from convscope.state.frame_player import FramePlayer
from convscope.state.session import Session
from convscope_core.demos.descent import Descent
from convscope_core.document.document import Document
from convscope_core.document.traces import descent_of
from convscope_core.document.views import LearnView
from convscope_core.util.errors import InputError


class Learner(FramePlayer[LearnView]):
    """Runs the descent in the background whenever the document changes, and plays it a step to a frame."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, LearnView())
        self.descent: Descent | None = None
        self.problem = ""
        self._asked_for: Document | None = None
        self._active = False
        self.feed = Feed(self)
        session.changed.connect(self._follow_document)

    def set_active(self, active: bool) -> None:
        self._active = active
        self.pause()
        self._follow_document()

    def _follow_document(self) -> None:
        document = self.session.document
        if not self._active or document is self._asked_for:
            return
        self._asked_for = document

        def work() -> Descent | str:
            try:
                return descent_of(document)
            except InputError as error:
                return str(error)

        self.feed.request(work, self._publish)

    def _publish(self, result: Descent | str) -> None:
        if isinstance(result, str):
            self.descent = None
            self.problem = result
        else:
            self.descent = result
            self.problem = ""
        self.changed.emit()

    @property
    def busy(self) -> bool:
        return self.feed.busy

    @property
    def stops(self) -> range:
        return range(len(self.descent.losses) if self.descent else 1)

    @property
    def frame(self) -> int:
        return min(self.view.step, self.stops[-1])

    def show_frame(self, frame: int) -> None:
        self.set(step=frame)

    @property
    def status(self) -> str:
        return f"Step {self.frame:,} of {self.stops[-1]:,}"
