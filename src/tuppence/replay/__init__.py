"""`tuppence replay`: what runs recorded by another agent would cost in Tuppence."""
