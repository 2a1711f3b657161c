"""Servers: their routes, guards and pages. No learning happens here. Internal."""
