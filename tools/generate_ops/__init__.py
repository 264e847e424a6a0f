"""Generates each op's methods in Python, C# and C, and its reference, from the core's registry."""
