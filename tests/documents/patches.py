"""For a worker's process."""

import asyncio
import sys

from perdure.core.documents import ocr


def hold_ocr():
    async def held(*_):
        print("scanning is held", file=sys.stderr, flush=True)
        await asyncio.Future()

    ocr.recognise = held
