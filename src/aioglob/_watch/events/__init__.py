"""How a watch learns that something may have changed: from events, and from checks by stat.

All of that ends up in the inbox. An event says where to look and who is writing. Only a look says which files exist.
"""
