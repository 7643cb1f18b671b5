"""Takes the mount table and inotify from aioglob in every process of a test run, which is how macOS looks to it."""

from aioglob._fs import inotify, mounts

inotify.IS_AVAILABLE = False
mounts.TABLE_FILE = "/no/mount/table"
