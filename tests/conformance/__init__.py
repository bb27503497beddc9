"""Checks the program's answers on real binaries, against GNU, LLVM and a running kernel."""
