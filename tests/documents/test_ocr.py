import io
import os
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from perdure.core.documents import ocr
from perdure.core.documents.drafts import Scan
from perdure.core.spec.limits import FileLimits
from perdure.core.system.isolation import run_isolated

LINES = ["Rent 450 a month", "Договор аренды помещения", "Платёж 450 рублей в месяц", "Ο ενοικιαστής πληρώνει"]


async def test_lines_in_a_script_that_the_engine_lacks_are_unread_and_it_sends_no_telemetry():
    font = ImageFont.truetype(Path(matplotlib.get_data_path()) / "fonts/ttf/DejaVuSans.ttf", 30)
    page, file = Image.new("L", (640, 400), 255), io.BytesIO()
    for number, line in enumerate(LINES):
        ImageDraw.Draw(page).text((30, 40 + 80 * number), line, font=font)
    page.save(file, "PNG")
    found = await ocr.recognise("a.png", file.getvalue(), FileLimits(), Scan())
    assert found.text.splitlines() == [LINES[0], *[ocr.ILLEGIBLE] * 3]
    assert "set PERDURE_OCR_MODEL" in found.fault
    in_the_same_child = {"seconds": 60, "memory_bytes": FileLimits().parse_memory_bytes, "lane": "scanning"}
    assert await run_isolated(os.getenv, "ORT_DISABLE_TELEMETRY", **in_the_same_child) == "1"


async def test_a_failure_does_not_hold_the_name_of_the_file():
    found = await ocr.recognise("merger.png", b"\x89PNG\r\n\x1a\n\0", FileLimits(), Scan())
    assert found.fault.startswith("OCR failed on it: The file is damaged")
