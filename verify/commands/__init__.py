"""Each command as a function: what `import ropeproof` offers, and the command line calls.

They import what is heavy only when they run.
"""
