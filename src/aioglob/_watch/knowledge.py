"""All that one watch knows about the tree. Only a rescan changes it, and only one rescan runs at a time."""

from aioglob._fs.paths import as_folder
from aioglob._visible.policy import Query
from aioglob._watch.look.losses import Losses
from aioglob._watch.report.known import KnownFiles
from aioglob._watch.state import callers_record, checkpoint
from aioglob._watch.state.finishing import Timing
from aioglob._watch.state.folders import Folders


class Knowledge:
    """The folders that the patterns enter, the files in them, and the places that cannot be read."""

    def __init__(self, timing: Timing) -> None:
        self.folders = Folders()
        self.files = KnownFiles(timing)
        self.losses = Losses(self.folders, self.files.reported)

    def resume(self, query: Query, since: bytes | list[object]) -> None:
        """Take the files of a checkpoint, or of the caller's own record, as reported. It raises `ValueError`."""
        if isinstance(since, bytes):
            resumed = checkpoint.decode(query, since)
            roots_of_a_record = []
        else:
            resumed = callers_record.read(query, since)
            roots_of_a_record = [as_folder(root) for root in query.policy.innermost_roots()]
        for shown, files in resumed.files.items():
            self.files.reported.put(shown, files)
            self.folders.add_to_subtrees(shown)
        self.losses.resume(resumed.mount_points, roots_of_a_record)
