"""Imported first by the fork server: even a disabled progress bar starts a thread otherwise."""

from tqdm import tqdm

tqdm.monitor_interval = 0
