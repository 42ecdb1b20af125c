"""The figures of the Sharing tab."""
