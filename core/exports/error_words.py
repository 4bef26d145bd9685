"""Why a row has failed, for a person. Some errors are worded for the model, which is told them at its next attempt."""

import re

# By how each begins, since a row keeps only the message.
_FOR_PEOPLE = {
    r"The answer was cut off": "The model's answer was too long, and was cut off.",
    r"The answer (is not valid JSON|is empty|was malformed|nests too deeply)": (
        "The model did not answer in the form that was asked for."
    ),
    r"The answer does not have the required shape": "The model's answer did not fit the columns.",
    r"The notes are too long": "The model could not sum up its work briefly enough.",
    r"The model's notes do not get shorter": "The model could not sum up the text briefly enough.",
    r"There was no answer within \d+ turns": "The agent used all its turns without coming to an answer.",
    r"\d+ turns in a row only repeated": "The agent kept repeating itself.",
    r"\d+ turns in a row went wrong": "Several of the agent's turns in a row went wrong.",
    r"Every approach that was proposed": "None of the model's approaches led to an answer.",
}


def error_in_words(message: str) -> str:
    return next((words for opening, words in _FOR_PEOPLE.items() if re.match(opening, message)), message)
