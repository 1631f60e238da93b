"""How rules turn syntax into edits: libcst sees only the code that changes, and the result is spliced back."""
