"""One query's walk: the plan, the step for a page, ranking and explaining. It blocks, and starts no thread."""
