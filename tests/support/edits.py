"""The random edits that the stateful tests of the cache and of `watch` share."""

import shutil


class RandomEdits:
    """A subclass has `root`, a seeded `chance`, and a method `file` that picks a file."""

    def folder(self, least=0):
        return self.root.joinpath(*self.chance.choices(["a", "b", "c"], k=self.chance.randint(least, 3)))

    def delete(self):
        self.file().unlink()

    def rename(self):
        self.file().rename(self.file())

    def delete_folder(self):
        shutil.rmtree(self.folder(2))

    def rename_folder(self):
        self.folder(1).rename(self.folder(1))
