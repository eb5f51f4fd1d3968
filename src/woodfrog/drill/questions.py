"""What the drill stores, and what it asks."""

#: Each question, with the memory that must come first. These share no word with any memory, so
#: they are lost while search by meaning is away.
BY_MEANING = {
    "noisy puppy": "The dog barked all night",
    "automobile journey": "The car drove north for miles",
    "physician medicine": "The doctor prescribed two pills",
}
#: These must be answered throughout.
BY_KEYWORD = {
    "bakery loaves": "The bakery sold out of loaves",
    "orchestra symphony": "The orchestra played a symphony",
    "glacier valley": "The glacier carved this valley",
}
QUESTIONS = BY_MEANING | BY_KEYWORD
