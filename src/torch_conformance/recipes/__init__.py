"""The built-in recipes that are not specific to one backend."""
