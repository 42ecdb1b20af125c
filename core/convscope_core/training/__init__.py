"""Networks, data sets and the loop that trains one on the other."""
