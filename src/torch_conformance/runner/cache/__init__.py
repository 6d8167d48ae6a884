"""Results of earlier runs, reused only while everything that they came from is unchanged."""
