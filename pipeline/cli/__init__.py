"""The veriview command."""
