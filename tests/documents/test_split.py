from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from perdure.core.documents.split import split_text


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("ab .\n。", min_size=1, max_size=200), st.integers(1, 40), st.data())
def test_spans_fit_advance_and_cover_everything(text, max_chars, data):
    overlap = data.draw(st.integers(0, max_chars - 1))
    spans = split_text(text, max_chars, overlap)
    assert (spans[0][0], spans[-1][1]) == (0, len(text))
    assert all(0 < end - start <= max_chars for start, end in spans)
    for (start, end), (next_start, next_end) in pairwise(spans):
        assert start < next_start <= end < next_end
        assert end - next_start <= overlap


@pytest.mark.parametrize("first", ["One two three.\n\n", "One two three\n", "One two three. ", "One two three four "])
def test_the_best_border_is_taken(first):
    assert split_text(first + "an unbroken end", 20)[0] == (0, len(first))


def test_an_overlap_begins_at_a_word():
    text = "alpha beta gamma delta epsilon"
    assert [text[start:end] for start, end in split_text(text, 24, 8)] == ["alpha beta gamma delta ", "delta epsilon"]


def test_an_overlap_that_leaves_no_room_is_refused():
    with pytest.raises(ValueError, match="overlap"):
        split_text("text", 2, 2)
