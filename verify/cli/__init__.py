"""The command line. It parses, calls a function of `ropeproof`, and emits what that returns."""

import atexit
import gc

# Importing torch and transformers makes many objects that never die. The benchmark
# `commands:collector` is the control.
gc.set_threshold(50_000)
atexit.register(gc.freeze)
