"""Case files: their schema, matrix, expectations, templates and reference values."""
