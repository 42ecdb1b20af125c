"""The backward pass of a chain of ops, as stages for the stepper."""
