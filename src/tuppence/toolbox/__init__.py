"""All the tools of a service, from every source: the Toolbox actor's body, its routes and its commands."""
