"""The controller: aspect scores of words, sentences and reviews, and the sentiment toward each aspect."""
