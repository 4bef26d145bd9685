"""Reading a document whole or, where it or its answer is too long for that, in parts side by side."""

from dataclasses import replace
from functools import partial

from ...core.context.fold_tree import SMALLEST_PIECE
from ...core.context.prompts import tagged
from ...core.documents.split import split_text
from ...core.lists.excerpts import fitting, parts_of
from ...core.models.requests import Message
from ...core.models.tokens import chars_for, weigh
from ...core.spec.errors import TooLong
from ...core.spec.shapes import Shape
from .claims import Quoted
from .material import Material, Piece, PieceAnswer
from .reply_size import Overflow, answer_if_it_fits

OVERLAP = 300

_A_PART = "The material is one part of a longer document. Report only what this part says, and null for the rest."
_ABOVE = "The headings from further up show what its columns are and whose rows it has. Use them for the values."
_BELOW = "What follows it is shown only to complete its last record. Give no entry for a record that begins there."


async def read(material: Material, shape: Shape, tries: int) -> list[PieceAnswer]:
    """In the order of the document."""
    batched = material.attempt.batched
    if batched is not None:
        return [PieceAnswer(material.whole, batched, shape.quoted if isinstance(shape, Quoted) else ())]
    return await _read(material, material.whole, shape, tries)


async def _read(material: Material, piece: Piece, shape: Shape, tries: int) -> list[PieceAnswer]:
    purpose = "call" if piece == material.whole else "part"
    try:
        answer = await answer_if_it_fits(material, piece, purpose, _messages(material, piece, shape), shape, tries)
        return [PieceAnswer(piece, answer, shape.quoted if isinstance(shape, Quoted) else ())]
    except TooLong as error:
        pieces = await material.compute(partial(_for_the_window, material, piece, error))
    except Overflow as overflow:
        pieces = await material.compute(partial(_for_the_reply, material, piece, overflow))
    shape = _shape_for_parts(material)
    answers = await material.attempt.together(partial(_read, material, each, shape, 3) for each in pieces)
    return [each for of_piece in answers for each in of_piece]


def _shape_for_parts(material: Material) -> Shape:
    """In prose every field gets a quote, to place entries and to settle disagreements by."""
    fields = material.fields
    if not material.is_table:
        return Quoted(fields, fields)
    optional = [field.model_copy(update={"required": False}) for field in fields]
    asked = [
        field if material.attempt.spec.wants_quote(field) else other
        for field, other in zip(fields, optional, strict=True)
    ]
    quoted = list(filter(material.attempt.spec.wants_quote, asked))
    return Quoted(asked, quoted) if quoted else Shape.of_fields(asked)


def _messages(material: Material, piece: Piece, shape: Shape) -> list[Message]:
    prompt = material.prompt
    if piece == material.whole:
        return prompt.messages(answer=shape.in_words)
    notes, follows = [_A_PART], ""
    if piece.above:
        above = tagged(material.lines.joined(piece.above), "headings from further up")
        prompt = replace(prompt, lead=f"{prompt.lead}\n\n{above}".lstrip())
        notes.append(_ABOVE)
    if piece.below:
        follows = tagged(material.lines.joined(piece.below), "what follows") + "\n\n"
        notes.append(_BELOW)
    own = material.text[piece.start : piece.end]
    return prompt.messages(answer=shape.in_words, material=own, more=follows + " ".join(notes))


def _for_the_window(material: Material, piece: Piece, error: TooLong) -> list[Piece]:
    text = material.text[piece.start : piece.end]
    # The margin is for the request for quotes, and for asking again.
    room = (error.room - (error.weight - weigh(text))) * 3 // 4 - 40 * len(material.fields)
    room = min(room, weigh(text) * 3 // 4)
    if room < SMALLEST_PIECE:
        raise error
    size = chars_for(text, room)
    return _between_rows(material, piece, [0] * len(material.lines), 0, size) or _in_prose(material, piece, size)


def _for_the_reply(material: Material, piece: Piece, overflow: Overflow) -> list[Piece]:
    span, size = material.lines.within(piece.start, piece.end), piece.end - piece.start
    weight = sum(overflow.weights[span.start : span.stop])
    rows = _between_rows(material, piece, overflow.weights, overflow.most, 2 * size)
    return rows or _in_prose(material, piece, max(min(size * overflow.most // weight, size * 2 // 3), 2))


def _between_rows(material: Material, piece: Piece, weights: list[int], most: int, size: int) -> list[Piece]:
    """Nothing, if the piece cannot be cut so."""
    lines = material.lines
    span = lines.within(piece.start, piece.end)
    parts = parts_of(lines, material.headings, span, weights, most, size) if material.is_table and span else []
    pieces = [Piece(lines[part.own[0]].start, lines[part.own[-1]].end, part.above, part.below) for part in parts]
    return pieces if len(pieces) > 1 else []


def _in_prose(material: Material, piece: Piece, size: int) -> list[Piece]:
    lines, pieces = material.lines, []
    for first, last in split_text(material.text[piece.start : piece.end], size, min(OVERLAP, size // 10)):
        start, end = piece.start + first, piece.start + last
        span = lines.within(start, end)
        starts_in_a_table = any(lines.is_row[span.start : span.start + 2])
        above = material.headings.above(span.start) if starts_in_a_table else []
        pieces.append(Piece(start, end, fitting(lines, above[::-1], size // 6)[::-1]))
    return pieces
