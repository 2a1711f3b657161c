"""What holds between the pictures of a collection. Internal.

The one finder has two answers. A *copy* is the same picture in another file, which a user could delete. A *related
shot* shows the same thing, and must stay on one side of a split. Every copy is a related shot too.

Both start from the pictures' fingerprints: the channels of ``features.fingerprints.Fingerprints``.
"""
