"""The run directory: schema, manifest, incremental planning and filtering."""
