"""Reading, cutting and recording graphs, and finding where an op comes from."""
