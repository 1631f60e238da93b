"""`apply --verify`: let runs settle what the source leaves open, and repair what the emulated GPU still refuses."""
