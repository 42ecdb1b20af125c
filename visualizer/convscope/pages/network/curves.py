"""The loss and accuracy of the run on screen, beside those of the runs before it."""

from convscope.state.analysis import Analysis
from convscope.state.training import PLOTTED_RUNS, Training
from convscope.widgets.curve_card import CurveCard
from convscope_core.training.timeline import Curve, SavedTimeline
from convscope_core.util.numbers import number_text


class Curves:
    """The two cards of curves, kept up with the run."""

    def __init__(self, training: Training, analysis: Analysis) -> None:
        self._training = training
        self._analysis = analysis
        self.loss = CurveCard("Training loss", lambda value: number_text(value, 3))
        self.accuracy = CurveCard("Test accuracy", lambda value: f"{value:.0%}", top=1)

    def _earlier(self) -> list[tuple[str, SavedTimeline]]:
        """Name each earlier curve, the newest first."""
        run = self._training.run
        named = [(title, each.timeline) for title, each in self._training.named_earlier_runs(PLOTTED_RUNS)]
        return [("before the rewind", run.abandoned), *named] if run and run.abandoned else named

    def refresh(self) -> None:
        training = self._training
        findings = self._analysis.findings
        earlier = self._earlier()
        own = training.run.timeline if training.run else None
        loss = own.loss if own else Curve()
        accuracy = own.accuracy if own else Curve()
        last_step = own.head.step if own else 0
        marked = own.shown.step if own and own.shown is not own.head else None
        self.loss.show_curves(loss.array(), [each.loss for _, each in earlier], last_step, marked)
        self.accuracy.show_curves(accuracy.array(), [each.accuracy for _, each in earlier], last_step, marked)
        self.accuracy.show_key([(title, _final_accuracy(each)) for title, each in earlier])

        recent = loss.recent_mean(last_step if marked is None else marked, 10 if training.playing else 1)
        self.loss.value.setText("" if recent is None else number_text(recent, 3))
        before = f"{findings.whole.accuracy:.1%} → " if findings and findings.shown is not findings.whole else ""
        self.accuracy.value.setText(f"{before}{findings.shown.accuracy:.1%}" if findings else "")


def _final_accuracy(timeline: SavedTimeline) -> str:
    return f"{timeline.accuracy[-1, 1]:.1%}" if len(timeline.accuracy) else ""
