"""The report on policies in shadow mode. config/modes.py applies the modes."""
