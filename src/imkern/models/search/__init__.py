"""What lies under ``ImageIndex``: its records, its shortlist, taking pictures in, and ranking them."""
