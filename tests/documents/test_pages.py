import io

from PIL import Image

from support.jobs import job
from support.papers import lines, pdf


async def test_a_page_of_a_pdf_or_a_picture_is_shown(launch):
    api, fax = await launch(worker=False), io.BytesIO()
    Image.new("L", (40, 60), 255).save(fax, "TIFF", save_all=True, append_images=[Image.new("L", (40, 60), 0)])
    named = {"legal/a.pdf": pdf("", lines("Rent")), "fax.tif": fax.getvalue(), "a.txt": b"Rent"}
    named |= dict.fromkeys(("fax.pdf", "fax"), fax.getvalue())
    await api.start(job(0, inputs={"notes": {"files": [await api.upload(*file) for file in named.items()]}}))

    async def get(path, page):
        return await api.http.get("/v1/runs/job/page", params={"path": path, "page": page})

    async def darkest(path, page):
        return Image.open(io.BytesIO((await get(path, page)).content), formats=["PNG"]).convert("L").getextrema()[0]

    for path in ("legal/a.pdf", "fax.tif", "fax.pdf", "fax"):
        assert await darkest(path, 1) == 255
        assert await darkest(path, 2) < 100
        assert (await get(path, 3)).json()["code"] == "no_such_page"
    assert (await get("a.txt", 1)).status_code == 422
    assert (await get("b.pdf", 1)).status_code == 404
