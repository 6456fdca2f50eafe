"""The dataset: Arrow schemas, atomic commits and reading."""
