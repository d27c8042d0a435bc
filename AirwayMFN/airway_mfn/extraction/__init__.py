"""The pipeline and its stages. Private."""
