"""What the stepper shows: lazy arrays, stages, and the terms of a cell."""
