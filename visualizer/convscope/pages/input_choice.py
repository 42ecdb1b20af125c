"""The sidebar's choice of a built-in input, which several pages have."""

from convscope.widgets.form import Form
from convscope_core.document import edits, samples

_INPUTS = {heading: {name: samples.TITLES[name] for name in group} for heading, group in samples.GROUPS.items()}


def add_input_choice(form: Form) -> None:
    session = form.session
    form.heading("Input")
    form.choice(
        "Input",
        "An example, a photo or a pattern. You can also drop a file on the window.",
        lambda: _INPUTS,
        lambda: None,
        lambda name: session.edit(lambda document: edits.with_sample(document, name)),
        lambda: session.document.source.name,
    )
