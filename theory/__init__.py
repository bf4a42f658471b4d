"""The mathematics of attention under RoPE. Nothing here imports torch."""
