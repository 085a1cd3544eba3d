"""The packages, of which three lie outside src/. All else is in pyproject.toml."""

from setuptools import find_packages, setup

OUTSIDE = find_packages(include=["actors*", "configs", "serve*"])

setup(packages=[*find_packages("src"), *(f"tuppence.{name}" for name in OUTSIDE)])
