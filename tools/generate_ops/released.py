"""Where released methods depart from the generators' rules. A new op needs nothing here."""

# An argument's name in C#, where that is not its name in camelCase.
CSHARP_NAMES = {"keepdims": "keepDims"}

# Integers that are `int` in C# although they are not axes. All others are `long`.
CSHARP_INTS = {"num_layers"}

# Ops whose Python methods take None for the default of any attribute.
PYTHON_TAKES_NONE = {"local_response_norm"}
