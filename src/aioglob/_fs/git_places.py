"""Where git looks for the system's and the user's files. Git for Windows has places of its own for both."""

import os
import posixpath

from aioglob._fs import paths
from aioglob._fs.files import Files
from aioglob._fs.paths import IS_WINDOWS, expand_home, inner, native


def system_config_file() -> str:
    """The inner path that git's system-wide configuration has by default."""
    if IS_WINDOWS:
        return inner(os.path.join(os.environ.get("PROGRAMFILES", ""), "Git/etc/gitconfig"))
    return "/etc/gitconfig"


class GitPlaces:
    """The user's folders as git sees them during one query. All the paths are inner paths."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._home_drive: str | None = None
        """What `_connected_home_drive` gave, or None until that is needed.

        The drive may be a slow share, so a query asks it once. The next query asks again, because a drive can be
        connected or lost at any time.
        """

    def home(self) -> str:
        """Git's home folder. `HOME` comes first on every system, and on Windows a connected home drive comes second."""
        folder = inner(os.environ.get("HOME", ""))
        if not folder and IS_WINDOWS:
            if self._home_drive is None:
                self._home_drive = _connected_home_drive()
            folder = self._home_drive
        return folder or paths.home()

    def user_file(self, name: str) -> str:
        """A file in git's XDG folder, such as `~/.config/git/ignore`.

        Unless `XDG_CONFIG_HOME` is set, Git for Windows prefers the file in `%APPDATA%/Git`, if that file exists.
        """
        config_home = os.environ.get("XDG_CONFIG_HOME")
        if config_home:
            return posixpath.join(inner(config_home), "git", name)
        app_data = os.environ.get("APPDATA") if IS_WINDOWS else None
        if app_data:
            path = posixpath.join(inner(app_data), "Git", name)
            if self._files.get(path).signature:
                return path
        return f"{self.home()}/.config/git/{name}"

    def expand(self, value: str) -> str:
        """Read a setting's value as a path, in which a leading `~/` or `~user` stands for a home folder."""
        if value.startswith("~/"):
            return self.home() + value[1:]
        return expand_home(inner(value))


def _connected_home_drive() -> str:
    """The folder that `HOMEDRIVE` and `HOMEPATH` name, or "" if git would not use it. This asks the disk."""
    drive = os.environ.get("HOMEDRIVE")
    path_on_drive = os.environ.get("HOMEPATH")
    if not (drive and path_on_drive):
        return ""
    folder = inner(drive + path_on_drive).rstrip("/")
    system_folder = inner(os.environ.get("SYSTEMROOT", "")) + "/system32"
    if folder.lower() == system_folder.lower():  # A service has this home, which does not count.
        return ""
    return folder if folder and os.path.isdir(native(folder)) else ""
