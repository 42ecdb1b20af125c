"""The figures of the Signals tab."""
