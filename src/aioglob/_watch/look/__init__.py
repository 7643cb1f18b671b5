"""How a watch looks at the disk, by way of the ordinary walk, and what it records of the folders that it has seen."""
