"""The pages of the Sharing tab."""
