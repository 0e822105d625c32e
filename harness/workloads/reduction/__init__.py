"""The bundled reduction templates: their parameters, inputs and expected values."""
