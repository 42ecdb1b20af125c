"""The backward pass of the document's layer, as stages for the stepper."""
