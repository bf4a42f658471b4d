"""Everything that checks: claims, trained heads, lengths, certificates and the report."""
