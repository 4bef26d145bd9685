// Why a row has failed. Some errors are worded for the model, which is told them at its next attempt.

const FOR_PEOPLE = {
  cut_off: "The model's answer was too long, and was cut off.",
  not_json: "The model did not answer in the form that was asked for.",
  wrong_shape: "The model's answer did not fit the columns.",
  too_wordy: "The model could not sum up its work briefly enough.",
  no_convergence: "The model could not sum up the text briefly enough.",
  turn_limit: "It used all its turns without coming to an answer.",
  no_progress: "The agent kept repeating itself.",
  repeated_errors: "Several of the agent's turns in a row went wrong.",
  dead_end: "None of the model's approaches led to an answer.",
};

export const isForModel = (error) => Object.hasOwn(FOR_PEOPLE, error.code);
export const failureInWords = (error) => (isForModel(error) ? FOR_PEOPLE[error.code] : error.message);
