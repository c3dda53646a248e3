"""Finds keys by their structure, with nothing known about them."""
