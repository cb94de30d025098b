"""The models of each family. A module's SUITE guides tuning, and its HELD_OUT checks the result.

Its FURTHER are timed at several sizes, to find what is slow or grows faster than the work.
"""
