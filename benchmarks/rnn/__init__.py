"""The parts of the recurrent suite: its cases, each contender, and growth with the steps."""
