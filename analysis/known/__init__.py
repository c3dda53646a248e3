"""Finds known secrets, in each form that they take in memory."""
