"""What a watch tells its consumer: which of the files that it has seen are news, and the batch that holds them."""
