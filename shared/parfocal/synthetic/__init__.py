"""Generated pictures with known truth, for the demonstration, tests and warming up."""
