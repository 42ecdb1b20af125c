"""One module for each entry of `cli.SUBCOMMANDS`, with `add_arguments(parser)` and `run(arguments) -> int`.

Each imports the compiled engine inside its functions, so that `--help` does not wait for numba.
"""
