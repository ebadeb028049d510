"""The clusters of a folder, as its decisions have named, split and merged them."""

from collections import Counter, defaultdict
from itertools import count

import pandas as pd

from dunnock.arrays import BOX_COLUMNS
from dunnock.errors import UsageError
from dunnock.labels.events import NEGATIVE_LABELS, UNKNOWN
from dunnock.review.sounds import Decision, Sounds


class Clusters:
    """The cluster of each sound: the one that its decision `follows`, or else the one in the table.

    A cluster is known by its first label, such as `type-01`, whatever name it is given. Methods that change one return
    the decisions to store.
    """

    def __init__(self, sounds: Sounds) -> None:
        self._sounds = sounds
        self._first_labels: list[str] = sounds.folder.table["label"].tolist()
        self.refresh()

    def refresh(self) -> None:
        self._cluster_of = dict(enumerate(self._first_labels))
        given: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for row, decision in self._sounds.decisions.items():
            self._cluster_of[row] = decision.follows or self._sounds.sound(row).label
            if decision.verdict in ("grouped", "accepted"):
                given[self._cluster_of[row]][decision.label] += 1
        self.names = {
            cluster: given[cluster].most_common(1)[0][0] if cluster in given else cluster
            for cluster in sorted(set(self._cluster_of.values()))
        }

    def of(self, row: int) -> str:
        return self._cluster_of.get(row) or self._sounds.sound(row).label

    def name(self, cluster: str) -> str:
        return self.names.get(cluster, cluster)

    def placed(self, row: int, decision: Decision, beside: int | None = None) -> Decision:
        """Put a decision in a cluster. A sound that is given another cluster's name moves there, and follows it."""
        cluster = self.of(row if beside is None else beside)
        if decision.label != self.name(cluster) and is_class(decision.label):
            cluster = next((other for other, name in self.names.items() if decision.label in (other, name)), cluster)
        is_member = decision.label == cluster and is_class(cluster)
        return decision._replace(label=self.name(cluster) if is_member else decision.label, follows=cluster)

    def cleared(self, row: int) -> Decision:
        """Withdraw a member's verdict, so that it goes back to its cluster's name, and not to the table's label."""
        sounds, first = self._sounds, self._sounds.sound(row).label
        cluster = first if sounds.decisions[row].verdict == "relabelled" else self.of(row)
        if sounds.is_drawn(row) or cluster == self.name(cluster) == first:
            return sounds.decision(row, "", "cleared")
        return self._grouped(row, self.name(cluster), cluster)

    def renamed(self, cluster: str, label: str) -> dict[int, Decision]:
        """Rename a cluster. Members that were rejected or relabelled one by one keep their labels."""
        if label != cluster and label in self.names and is_class(label):
            return self.merged(cluster, label)
        return {row: self._grouped(row, label, cluster) for row in self._followers(cluster)}

    def merged(self, cluster: str, into: str) -> dict[int, Decision]:
        if into == cluster or into not in self.names:
            raise UsageError(f"expected another cluster to merge {cluster} into, got {into}")
        decided = (row for row in self._sounds.decisions if self._cluster_of[row] == cluster)
        moved = {row: self._sounds.decisions[row]._replace(follows=into) for row in decided}
        return moved | {row: self._grouped(row, self.names[into], into) for row in self._followers(cluster)}

    def split(self, cluster: str) -> dict[int, Decision]:
        """Split a cluster in two by sound. The smaller part becomes a new cluster."""
        from dunnock.discover.cluster import split_type  # It loads scikit-learn.

        sounds, rows = self._sounds, self._followers(cluster)
        members = [(sounds.sound(row).file, *sounds.box(row), sounds.channel(row)) for row in rows]
        parted = split_type(pd.DataFrame(members, columns=["file", *BOX_COLUMNS, "channel"]).astype({"channel": float}))
        taken = {*self._first_labels, *self.names, *self.names.values()}
        new = next(name for number in count(2) if (name := f"{cluster}.{number}") not in taken)
        return {row: self._grouped(row, new, new) for row, is_parted in zip(rows, parted, strict=True) if is_parted}

    def _followers(self, cluster: str) -> list[int]:
        if cluster not in self.names:
            raise UsageError(f"there is no cluster {cluster}")

        def follows(decision: Decision | None) -> bool:
            if decision is None or decision.verdict in ("grouped", "accepted"):
                return True
            return decision.label in (cluster, self.names[cluster]) and decision.verdict != "rejected"

        members = (row for row, own in self._cluster_of.items() if own == cluster)
        return [row for row in members if follows(self._sounds.decisions.get(row))]

    def _grouped(self, row: int, label: str, cluster: str) -> Decision:
        verdict = "drawn" if self._sounds.is_drawn(row) else "grouped"
        return self._sounds.decision(row, label, verdict)._replace(follows=cluster)


def is_class(label: str) -> bool:
    """Tell whether one label names a class, as `is_target` does for many."""
    return label.lower() not in {*NEGATIVE_LABELS, UNKNOWN}
