"""Trained heads against the constructions: which one each head matches, and how well."""
