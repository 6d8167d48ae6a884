"""The static site. A page is a template in templates/, listed in pages.py and fed by view.py."""
