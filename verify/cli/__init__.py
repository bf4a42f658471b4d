"""The command line. Commands are thin, and import what is heavy only when they run."""

import atexit
import gc

gc.set_threshold(50_000)  # the default collects so often that it slows imports by a third
atexit.register(gc.freeze)  # and a last collection would only delay the exit
bytes(31 * 2**20)  # after freeing this, glibc keeps freed tensors' pages and need not fault them in
