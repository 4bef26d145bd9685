"""A group whose members are shown by `show`, or quoted from, as its step's model sees it."""

from dataclasses import dataclass
from typing import Any

from ...documents.text import DocumentText
from ...proof.bundles import Bundle, BundledFile, joined
from ...proof.sources import uncovered_in
from ...spec.errors import Failure, Unreadable
from ...spec.expressions import as_template, bare, evaluate, names_in
from ...spec.jsons import Row, quotable, without_names
from .item_view import ItemView, ShownText, last_name
from .members import Member
from .step_data import StoredData

_UNREADABLE = "This file could not be read."


@dataclass(frozen=True)
class ShownMember:
    text: str
    file: BundledFile  # with all covered that is not shown
    identity: Any  # a file counts by its bytes, so that no better reader makes it be paid for again
    is_read: bool = True


async def shown_member(member: Member, data: StoredData, origin: str, view: ItemView, hidden: set[str]) -> ShownMember:
    paths = [path for expression in view.step.show for path in names_in(as_template(expression))]
    is_file = member.blob is not None and (view.step.quotes or member.is_text_named_in(paths))
    document, reading = DocumentText(quotable(member.row)), None
    if is_file:
        try:
            document = await data.document(origin, member.stored)
            reading = data.reading_given(member.blob or "")
        except Unreadable:
            covered = BundledFile(member.key, DocumentText(" " * len(_UNREADABLE)))
            return ShownMember(_UNREADABLE, covered, [member.key, member.blob], is_read=False)
    whole = member.scope(document.text if is_file else None)
    if view.step.show:
        pieces = _picked(view.step.show, view.scope | whole, document)
    elif is_file and "text" in hidden:
        raise Failure(
            "logic", "not_shown", "An earlier step keeps the files' text from models. Give `show`.", final=True
        )
    elif hidden and not is_file:
        pieces = [(name, quotable(value)) for name, value in without_names(member.row, hidden).items()]
    else:
        pieces = [("", document.text)]
    text = "\n".join(f"{name}: {piece}" if name and piece != document.text else piece for name, piece in pieces)
    if all(piece != document.text for _, piece in pieces):
        document = uncovered_in(document, pieces)
    content = [member.blob, document.variant, member.result if view.step.show else None] if is_file else text
    return ShownMember(text, BundledFile(member.key, document, reading), [member.key, content])


def _picked(show: list[str], scope: Row, document: DocumentText) -> list[tuple[str, str]]:
    values = {expression: evaluate(expression, scope) for expression in map(bare, show)}
    return [
        (last_name(expression), document.text if value == scope["input"] else quotable(value))
        for expression, value in values.items()
    ]


@dataclass(frozen=True)
class GroupView(ItemView):
    members: list[ShownMember]

    def pieces(self) -> list[ShownText]:
        return [ShownText(joined([(each.file.name, each.text) for each in self.members]), self.item.key)]

    def inherited(self) -> list[Any]:
        return [self.item.key, self.step.show, [each.identity for each in self.members]]

    def quotable(self) -> Bundle:
        return Bundle.of([each.file for each in self.members])
