"""Several documents as one text, in which a quote is found and then placed in its own file."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Any

from ..documents.text import DocumentText
from ..spec.jsons import Row, digest

_BREAK = "\n\n"


@dataclass(frozen=True)
class BundledFile:
    name: str
    document: DocumentText
    reading: str | None = None  # under which its text is kept


def heading(name: str) -> str:
    return f"[File: {' '.join(name.split())}]\n"


@dataclass(frozen=True)
class Bundle(DocumentText):
    files: tuple[BundledFile, ...] = ()
    starts: tuple[int, ...] = ()  # of each file's own text

    @classmethod
    def of(cls, files: list[BundledFile]) -> "Bundle":
        starts, ocr, at = [], [], 0
        for file in files:
            at += len(heading(file.name))
            starts.append(at)
            ocr += [(at + start, at + end) for start, end in file.document.ocr]
            at += len(file.document.text) + len(_BREAK)
        return cls(
            joined([(file.name, file.document.text) for file in files]),
            ocr=tuple(ocr),
            variant=digest([file.document.variant for file in files]),
            files=tuple(files),
            starts=tuple(starts),
        )

    def _file_at(self, offset: int) -> tuple[BundledFile, int]:
        """With where its text starts. A heading belongs to the file below it."""
        at = bisect_right(self.starts, offset) - 1
        is_past = at < 0 or offset >= self.starts[at] + len(self.files[at].document.text)
        at = min(at + is_past, len(self.files) - 1)
        return self.files[at], self.starts[at]

    def page_at(self, offset: int) -> int | None:
        file, start = self._file_at(offset)
        return file.document.page_at(max(offset - start, 0))

    def in_own_files(self, proofs: object) -> Any:
        """Evidence of any form, with each quote's `file`, and its positions in that."""
        if isinstance(proofs, list):
            return [self.in_own_files(proof) for proof in proofs]
        if not isinstance(proofs, dict):
            return proofs
        if "passage" in proofs:
            return proofs | {"passage": self.in_own_files(proofs["passage"])}
        return self._placed(proofs) if "start" in proofs else proofs

    def _placed(self, proof: Row) -> Row:
        file, start = self._file_at(proof["start"])
        placed = proof | {"start": proof["start"] - start, "end": proof["end"] - start, "file": file.name}
        if placed["start"] < 0 or placed["end"] > len(file.document.text):  # it takes in a heading
            del placed["start"], placed["end"]
        return placed | {"reading": file.reading} if file.reading else placed


def joined(texts: list[tuple[str, str]]) -> str:
    return _BREAK.join(heading(name) + text for name, text in texts)
