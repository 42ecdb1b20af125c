"""The Backprop tab: gradients, nudging, learning a filter, and checking an answer."""
