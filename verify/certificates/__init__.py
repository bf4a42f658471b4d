"""Certificates: up to which length a model is right on every instance, and where it first fails."""
