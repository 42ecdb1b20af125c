"""The Convolve page: one layer, stepped forward."""

from collections.abc import Callable
from typing import Any

from convscope.figures.stepper.frame import Spot
from convscope.pages.cell_writers import write_bias, write_input, write_weights
from convscope.pages.input_choice import add_input_choice
from convscope.pages.input_tools import Brush, Crop
from convscope.pages.layer_controls import LayerControls
from convscope.pages.opening import Opener
from convscope.pages.stepping import SteppingPage
from convscope.state.session import Session
from convscope.state.stepper import Stepper
from convscope.state.tasks import Task
from convscope.widgets.commands import Command
from convscope.widgets.controls import button
from convscope.widgets.stepper_widget import Tool
from convscope_core.document import edits
from convscope_core.document.document import Document
from convscope_core.document.traces import forward_trace, input_array, layer_output
from convscope_core.document.views import StepperView


class ConvolvePage(SteppingPage):
    """Steps through a layer's forward pass, with the controls of the layer and the tools for its input."""

    def __init__(self, session: Session, opener: Opener) -> None:
        super().__init__(
            Stepper(session, forward_trace, StepperView()),
            {"kernel": write_weights, "bias": write_bias, "input": write_input},
        )
        self._opener = opener
        self._sending = Task(self, session)
        self._brush = Brush(session)
        self._crop = Crop(session, lambda: self._take_tool(None))
        self._add_input_controls()
        controls = LayerControls(self.form)
        controls.add_kernel()
        controls.add_window()
        controls.add_activation()
        controls.add_pooling()
        self.add_display_controls(
            button("Use this result as the input", "Feed it to the next layer (Ctrl+Return)", self._send_on)
        )
        self.add_debug_controls()
        self.form.refresh()
        self._stages = (False, False)
        session.changed.connect(self._show_added_stage)
        self.stepper.traced.connect(self._keep_tool_to_the_input)

    def _show_added_stage(self) -> None:
        """Show a stage that has just been switched on, or its control would seem to do nothing."""
        document = self.session.document
        before = self._stages
        self._stages = (bool(document.activation), bool(document.pool))
        added = [key for key, old, new in zip(("activation", "pool"), before, self._stages, strict=True) if new > old]
        if added and not self.stepper.restoring:
            self.stepper.show_stage(added[-1])

    def _add_input_controls(self) -> None:
        form = self.form
        session = self.session
        add_input_choice(form)
        draw = button(
            "Draw", "Paint on the input (D). Double-click a cell to type in it.", lambda: self._take_tool(self._brush)
        )
        crop = button("Crop", "Drag over the part of the input to keep (X)", lambda: self._take_tool(self._crop))
        draw.setCheckable(True)
        crop.setCheckable(True)
        form.buttons(
            button("Open…", "Open an image, a matrix or a document (Ctrl+O)", self._opener.ask),
            button("Paste", "Paste an image or a table of numbers (Ctrl+V)", self._opener.paste),
            draw,
            crop,
        )
        form.watch(lambda: draw.setChecked(self.figure.tool is self._brush))
        form.watch(lambda: crop.setChecked(self.figure.tool is self._crop))
        with form.when(lambda: self.figure.tool is self._brush):
            form.number(
                "Paint with",
                "The value that the brush leaves",
                lambda: self._brush.value,
                lambda value: setattr(self._brush, "value", value),
            )
        with form.when(lambda: len(session.document.source.values) > 1):
            form.switch(
                "Gray",
                "Mix the channels into one (G)",
                lambda: session.document.gray,
                lambda gray: session.edit(lambda document: edits.with_gray(document, gray)),
            )

    def _take_tool(self, tool: Tool | None) -> None:
        """Take up a tool. Taking up the one in hand puts it down."""
        self.figure.tool = None if tool is self.figure.tool else tool
        if self.figure.tool:
            document = self.session.document
            self._brush.value = 255.0 if document.source.is_image else input_array(document).high or 1.0
            self.stepper.set(uses=False)
            self.stepper.show_stage("first")
        self.form.refresh()

    def _keep_tool_to_the_input(self) -> None:
        """Put the tool down on a later stage, which reads another grid than the input."""
        trace = self.stepper.trace
        stage = self.stepper.stage
        if self.figure.tool and trace and stage and stage is not trace.stages[0] and not self.stepper.busy:
            self._take_tool(None)

    def _send_on(self) -> None:
        """Make the result on show the input."""
        document = self.session.document
        key = self.stepper.view.stage
        self._sending.start(
            "Making the next input",
            lambda: layer_output(document, key),
            lambda source: self._editing(edits.with_layer_output, source)(),
        )

    def _editing(self, change: Callable[..., Document], *arguments: Any) -> Callable[[], None]:
        """Return a function that makes this edit."""
        return lambda: self.session.edit(lambda document: change(document, *arguments))

    def commands(self) -> list[Command]:
        editing = self._editing
        session = self.session
        return [
            *super().commands(),
            *self._opener.kernel_commands(),
            Command("Edit:kernel", "Normalise", editing(edits.normalised), ("Ctrl+L",)),
            Command("Edit:kernel", "Rotate", editing(edits.rotated), ("Ctrl+R",)),
            Command("Edit:kernel", "Add a filter", editing(edits.added_filter), ("Ctrl+T",)),
            Command("Edit:kernel", "Duplicate the filter", editing(edits.duplicated_filter), ("Ctrl+D",)),
            Command(
                "Edit:kernel",
                "Remove the filter",
                editing(edits.removed_filter),
                ("Ctrl+Del",),
                enabled=lambda: len(session.document.bank.weights) > session.document.bank.groups,
            ),
            Command(
                "Edit:input",
                "Draw on the input",
                lambda: self._take_tool(self._brush),
                ("D",),
                checked=lambda: self.figure.tool is self._brush,
            ),
            Command(
                "Edit:input",
                "Crop the input",
                lambda: self._take_tool(self._crop),
                ("X",),
                checked=lambda: self.figure.tool is self._crop,
            ),
            Command(
                "Edit:input",
                "Gray",
                lambda: editing(edits.with_gray, not session.document.gray)(),
                ("G",),
                enabled=lambda: len(session.document.source.values) > 1,
                checked=lambda: session.document.gray,
            ),
            Command(
                "Edit:input",
                "Use this result as the input",
                self._send_on,
                ("Ctrl+Return",),
                enabled=lambda: self.stepper.stage,
            ),
        ]

    def context_commands(self, spot: Spot | None) -> list[Command]:
        sending = [Command("send", "Use as the input", self._send_on)] if not spot or spot.role == "result" else []
        return super().context_commands(spot) + sending

    def escape(self) -> None:
        self._take_tool(None)
