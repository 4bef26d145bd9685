"""Why an item has failed, for a person."""

# The messages of these errors are advice to the model, which is told them at its next attempt.
_FOR_PEOPLE = {
    "cut_off": "The model's answer was too long, and was cut off.",
    "not_json": "The model did not answer in the form that was asked for.",
    "wrong_shape": "The model's answer did not fit the columns.",
    "too_wordy": "The model could not sum up its work briefly enough.",
    "no_convergence": "The model could not sum up the text briefly enough.",
    "turn_limit": "The agent used all its turns without coming to an answer. Raise `max_turns` if it needs more.",
    "no_progress": "The agent kept repeating itself.",
    "repeated_errors": "Several of the agent's turns in a row went wrong.",
    "dead_end": "None of the model's approaches led to an answer.",
}


def failure_in_words(code: str, message: str) -> str:
    return _FOR_PEOPLE.get(code, message)
