// The rest of ../Program.cs describes the assembly or compares it with Python, which one target is enough for.
Headrace.Tests.Scenarios.Run(args);
