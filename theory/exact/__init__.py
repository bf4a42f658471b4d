"""Exact arithmetic: numbers as users type them, and their signs with certainty."""
