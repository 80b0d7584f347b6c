"""A module for each group of rows: its docstring is the method, and measure() prints the rows."""
