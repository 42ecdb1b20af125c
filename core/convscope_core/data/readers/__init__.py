"""Reading the labelled images that people bring to train on."""
