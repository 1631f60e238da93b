"""Decide where each tensor and module must live, and which expressions carry it there."""
