"""Data sets, their readers, and bringing a picture to the form that a network expects."""
