"""From pictures to one fitted kernel: presets, extraction, terms, extra columns. Internal."""
