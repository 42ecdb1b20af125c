"""What the user has set up, how it is being looked at, its edits, and the stages that follow from it."""
