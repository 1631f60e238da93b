"""Find, decode and write the files and notebooks of a project."""
