"""The pages of the Signals tab."""
