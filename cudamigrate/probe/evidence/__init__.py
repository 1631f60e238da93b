"""What `apply --verify` learns from runs: `recorder` watches the original, and `trails` the migrated code."""
