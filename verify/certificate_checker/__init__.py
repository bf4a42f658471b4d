"""All that a certificate's `proved` trusts. It searches for nothing, and runs no model.

Start at `proving.py`. docs/theory/certificates.md has the arguments, and a reading order.
"""
