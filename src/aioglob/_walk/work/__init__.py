"""The records that go into a slice of a walk and come out of it, and the interface by which a job runs a walk.

Nothing here decides what matches.
"""
