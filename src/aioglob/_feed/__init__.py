"""The feed of events: the process's one inotify instance, and the subscriptions that share it.

The cache and the watch both subscribe. What an event means for either of them does not belong here.
"""
