"""A suite is a module here with `def run() -> Iterator[Result]`; its docstring is its title."""
