"""Equivalent forms of ops, in plain PyTorch. `catalog.py` names and describes each.

A form is called with the op, and then with every argument of the op's schema. It returns
NotImplemented where it does not apply. What it computes from constants alone is folded.
"""
