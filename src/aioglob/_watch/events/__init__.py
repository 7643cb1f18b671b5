"""How a watch learns that something may have changed: from events, and from checks by stat.

All of that ends up in the inbox. An event only says where to look, and never what to report.
"""
