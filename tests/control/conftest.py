import pytest

SPARE_TOOL = '''
import httpx2

from perdure.sdk import tool


@tool
async def spare(method: str, url: str, json: dict) -> dict:
    """Deliver it another way."""
    async with httpx2.AsyncClient(trust_env=False) as http:
        return (await http.request(method, url + "/spare", json=json)).json()
'''


@pytest.fixture
async def api_with_spare(launch, tmp_path):
    """It has a tool `spare`, which takes the arguments of `http_request` and sends to the URL's `/spare`."""
    (path := tmp_path / "spare_tool.py").write_text(SPARE_TOOL)
    return await launch(tools=[str(path)])
