CLEANFILES += corpus/llvm-symbolizer
