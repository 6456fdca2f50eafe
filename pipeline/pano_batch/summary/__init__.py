"""Highlights of a source, the report and exports."""
