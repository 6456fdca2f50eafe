"""Typer commands. They parse, call and print."""
