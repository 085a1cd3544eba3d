"""`tuppence doctor --live`: a few real calls to each model, made by the service, under the cap."""
