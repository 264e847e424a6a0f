# Compiles core/kernels/cpu/simd once for each instruction set.
