"""What each expression of a project holds, and where it must live. Standard library only."""
