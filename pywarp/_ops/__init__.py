"""One file for each family of operators: its signatures, its checks, then a call to an engine."""
