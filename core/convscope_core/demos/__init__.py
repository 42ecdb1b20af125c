"""The numbers behind the pages that stand alone: signals, weight sharing, and learning one filter."""
