"""A person's labels of a folder: the store, which file each belongs to, spot checks, and sorted folders. Internal."""
