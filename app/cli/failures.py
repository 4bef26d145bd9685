"""Why an item has failed, for a person. The console's `review/failures.js` does the same for its pages."""

# These errors are advice to the model, which is told them at its next attempt.
_FOR_PEOPLE = {
    "cut_off": "The model's answer was too long, and was cut off.",
    "not_json": "The model did not answer in the form that was asked for.",
    "too_wordy": "The model could not sum up its work briefly enough.",
    "no_convergence": "The model could not sum up the text briefly enough.",
    "turn_limit": "It used all its turns without coming to an answer. Raise `max_turns` if it needs more.",
    "dead_end": "None of the model's approaches led to an answer.",
}


def failure_in_words(code: str, message: str) -> str:
    return _FOR_PEOPLE.get(code, message)
