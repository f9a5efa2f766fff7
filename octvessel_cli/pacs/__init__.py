"""The way to and from a PACS: sending, pulling, and the listener with its spool."""
