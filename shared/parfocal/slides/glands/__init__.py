"""The landmarks of Begelman, Lifshits and Rivlin, which find a place on a neighbouring section."""
