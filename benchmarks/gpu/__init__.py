"""The parts of the GPU suite. On the emulator they run at toy sizes, as a rehearsal."""
