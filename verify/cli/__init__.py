"""The command line. It parses, calls a function of `ropeproof`, and emits what that returns."""
