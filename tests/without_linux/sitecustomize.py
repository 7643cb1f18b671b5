"""Hides the mount table and inotify from aioglob in every process of a test run, so that Linux looks like macOS.

aioglob then learns its mounts from the real psutil, and a watch takes its events from the real watchdog.
"""

from aioglob._fs import inotify, mounts, volumes

inotify.IS_AVAILABLE = False
mounts.TABLE_FILE = "/no/mount/table"
volumes.can_list_volumes()  # On macOS, psutil is imported with the package.
