"""What the run's network makes of the probe and of the test set, kept up with the step on screen."""

import time
from dataclasses import dataclass, replace

from PySide6.QtCore import QObject, QTimer, Signal

from convscope.state.feed import Feed
from convscope.state.training import Training
from convscope_core.nn.inspection import Inspection, inspect, switched_off
from convscope_core.ops.geometry import Pair
from convscope_core.ops.linear import Dense
from convscope_core.training.assessment import Assessment, Patch, assess, exciting_patches
from convscope_core.training.run import Run

TESTING_SHARE = 0.15
"""The part of one core that testing may take while training runs."""
LONGEST_REST_SECONDS = 3


@dataclass(frozen=True, eq=False)
class Findings:
    """What the test set says of one step."""

    step: int
    whole: Assessment
    """The assessment with every channel on."""
    shown: Assessment
    """The assessment without the channels that are switched off."""
    selected: Pair | None
    patches: list[Patch]


class Analysis(QObject):
    """The probe's inspection and the test set's findings, redone in the background as weights or view change."""

    looked = Signal()
    tested = Signal()

    def __init__(self, training: Training) -> None:
        super().__init__(training)
        self.inspection: Inspection | None = None
        self.intact: Inspection | None = None
        """The inspection, but keeping the weights of the channels that are switched off."""
        self.findings: Findings | None = None
        self.step = 0
        """The training step of `inspection`."""
        self._training = training
        self._active = False
        self.looker = Feed(self)
        self.tester = Feed(self)
        self._looked_for: tuple[object, ...] | None = None
        self._tested_for: object = None
        self._rest = QTimer(self, singleShot=True)
        self._rest.timeout.connect(self._follow)
        for worker in (self.looker, self.tester):
            worker.refused.connect(training.session.complain)
        training.run_changed.connect(self._forget)
        training.changed.connect(self._follow)

    def set_active(self, active: bool) -> None:
        """Out of sight, only the accuracy curve is kept up."""
        self._active = active
        self._follow()

    def _forget(self) -> None:
        self.looker.cancel()
        self.tester.cancel()
        self.inspection = None
        self.intact = None
        self.findings = None
        self._looked_for = None
        self._tested_for = None
        self.looked.emit()
        self.tested.emit()

    def _follow(self) -> None:
        training = self._training
        run = training.run
        view = training.view
        if not run:
            return
        weights = (run.timeline.shown, training.setup.fixed, view.off)
        question = (view.probe, id(view.picture), view.target, view.show)
        # While training runs, every result is a few steps behind, and that does not make it an old one.
        settled = weights[1:] if training.playing else weights
        looking: tuple[object, ...] = (*weights, *question)
        # Training would overtake every look at a slow network, and none would be seen.
        still_looking = training.playing and self.looker.busy
        if self._active and looking != self._looked_for and not still_looking:
            self._looked_for = looking
            self._look(run, (*settled, *question))
        testing = (*weights, view.selected, training.playing)
        resting = training.playing and (self.tester.busy or self._rest.isActive())
        if testing != self._tested_for and not resting and run.data.labelled:
            self._tested_for = testing
            self._test(run, settled)

    def _look(self, run: Run, key: object) -> None:
        view = self._training.view
        parameters = run.parameters_shown(self._training.setup)
        image = run.data.test_images[view.probe] if view.picture is None else view.picture
        target = run.truth(view.probe) if view.picture is None and view.target is None else view.target
        backward = view.show in ("gradients", "saliency")
        step = run.timeline.shown.step

        def look() -> Inspection:
            shown = switched_off(run.network, parameters, view.off)
            return inspect(run.network, shown, image, target, backward=backward)

        def seen(inspection: Inspection) -> None:
            self.inspection = inspection
            self.intact = replace(inspection, parameters=run.network.split(parameters))
            self.step = step
            self.looked.emit()
            self._follow()

        self.looker.request(look, seen, key)

    def _test(self, run: Run, key: object) -> None:
        view = self._training.view
        snapshot = run.timeline.shown
        in_full = not self._training.playing
        parameters = run.parameters_shown(self._training.setup)
        began = time.monotonic()
        abandoned = run.abandoned

        def test() -> Findings:
            whole = assess(run.network, parameters, run.data, in_full)
            shown = whole
            if view.off:
                shown = assess(run.network, switched_off(run.network, parameters, view.off), run.data, in_full)
            patches = []
            if view.selected and not isinstance(run.network.layers[run.network.owner(view.selected[0]) or 0], Dense):
                patches = exciting_patches(run.network, parameters, run.data, *view.selected)
            return Findings(snapshot.step, whole, shown, view.selected, patches)

        def found(findings: Findings) -> None:
            if run is not self._training.run:
                return
            # After a rewind, the same step may stand for other weights.
            if abandoned is run.abandoned or snapshot in run.timeline.snapshots:
                run.timeline.accuracy.put(snapshot.step, findings.whole.accuracy)
            self.findings = findings
            rest_seconds = (time.monotonic() - began) * (1 / TESTING_SHARE - 1)
            self._rest.start(round(1000 * min(rest_seconds, LONGEST_REST_SECONDS)))
            self.tested.emit()

        self.tester.request(test, found, key)
