"""The steps of the job, as plain functions from the dataset to the dataset. They run without Ray."""
