def pytest_generate_tests(metafunc):
    """`inner` is whether a layer stands between others, which changes only the CPU's layout."""
    if "inner" in metafunc.fixturenames:
        places = {"alone": False, "inner": True}
        if metafunc.config.getoption("--device") != "cpu":
            del places["inner"]
        metafunc.parametrize("inner", places.values(), ids=list(places))
