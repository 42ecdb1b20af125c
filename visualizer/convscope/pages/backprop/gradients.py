"""The pages that step through the gradients, and that check them by nudging."""

from convscope.pages.backprop.common import BackwardPage
from convscope.pages.opening import Opener
from convscope.state.session import Session
from convscope_core.document.backprop_edits import with_backprop
from convscope_core.document.traces import backward_trace, nudge_trace


class GradientsPage(BackwardPage):
    """Steps through the backward pass."""

    def __init__(self, session: Session, opener: Opener) -> None:
        super().__init__(session, opener, "backprop", backward_trace)
        self.add_upstream_controls()
        self.add_layer_controls()
        self._first_stage = ""
        self.stepper.traced.connect(self._show_new_first_stage)

    def _show_new_first_stage(self) -> None:
        """Show a loss, pooling or an activation that has just been switched on, or its control would seem idle."""
        assert self.stepper.trace
        before = self._first_stage
        self._first_stage = self.stepper.trace.stages[0].key
        kept = any(stage.key == before for stage in self.stepper.trace.stages[1:])
        if kept and not self.stepper.just_restored:
            self.stepper.show_stage(self._first_stage)


class NudgePage(BackwardPage):
    """Checks each gradient against the change in the loss when its number is moved a little."""

    def __init__(self, session: Session, opener: Opener) -> None:
        super().__init__(session, opener, "nudge", nudge_trace)
        self.stepper.always_whole = True
        self.form.number(
            "Nudge ε",
            "How far the number is moved each way",
            lambda: session.document.backprop.nudge,
            lambda nudge: session.edit(lambda document: with_backprop(document, nudge=nudge)),
            (1e-9, 1e-6, 1e-4, 1e-3, 0.01, 0.1, 0.5, 1, 2, 5),
        )
        self.add_upstream_controls()
        self.add_layer_controls()
