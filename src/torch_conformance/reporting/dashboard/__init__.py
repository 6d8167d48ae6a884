"""The static site: pages, badges, downloads and the history of earlier nights."""
