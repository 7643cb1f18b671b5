"""The file system: paths, pages, confinement and both readers. What differs by platform lives here."""
