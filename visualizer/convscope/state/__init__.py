"""What is open and what is happening to it. QtCore only: nothing here draws."""
