"""Which columns of a table name the thing that several pictures show, such as a patient or a lesion."""

import re
from collections.abc import Sequence

from imkern.io.tables import Table

# Things of which there are several pictures. With or without "id" after them.
_THINGS = "group patient lesion subject participant individual specimen slide sequence seq burst video"
# An id of these says how a row came about, and not what it shows.
_BOOKKEEPING = "annotator annotation labeler labeller user worker reviewer task project job label class category fold"
# "id" as a word of its own: after a separator or as in camelCase, and so not the end of "valid" or "grid".
_ID = re.compile(r"(.+?)(?:[ _.-]+(?i:u?u?id|no|nr|number)|(?<=[a-z])(?:I[Dd]|UID))")


def group_columns(table: Table, labels: Sequence[str], besides: Sequence[str | None]) -> list[str]:
    """Those with a usual name, or else the finest other column of ids. Only columns in which a value repeats count."""
    usual, other_ids = [], []
    for name, header in table.header.items():
        filled = [cell for cell in table.columns[name] if cell]
        if name in besides or not 1 < len(set(filled)) < len(filled):
            continue
        id_of = _ID.fullmatch(header)
        thing = (id_of[1] if id_of else name.removesuffix("id")).casefold()
        # A column that only codes the label has one value per class.
        has_several_per_class = len({*zip(labels, table.columns[name])}) > len(set(labels))
        if thing in _THINGS.split() and (id_of or has_several_per_class):
            usual.append(name)
        elif id_of and has_several_per_class and thing not in _BOOKKEEPING.split():
            other_ids.append(name)
    return usual or sorted(other_ids, key=lambda name: len(set(table.columns[name])))[-1:]
