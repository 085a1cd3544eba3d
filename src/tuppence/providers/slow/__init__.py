"""The providers' slower, cheaper routes: one adapter a protocol."""
