"""The Convscope engine: geometry, loops, traces, training and files. It imports no Qt."""
