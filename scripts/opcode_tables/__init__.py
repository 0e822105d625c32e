"""The implementation of `generate_opcode_tables.py`."""
