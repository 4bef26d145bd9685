"""Following a provider's list of batches."""

from datetime import UTC, datetime

import pytest
from aiohttp import web
from yarl import URL

from perdure.core.models.batch_api import MOST_PAGES, BatchApi
from perdure.core.models.chat import Chat
from perdure.core.models.faults import Fault
from perdure.core.models.profiles import PROFILES
from perdure.core.spec.settings import ModelSettings


def entry(number):
    return {"id": f"b{number}", "status": "in_progress", "input_file_id": f"f{number}"}


def groq(query):
    number = int(query.get("cursor", 0))
    return {"data": [entry(number)]} | ({"paging": {"next_cursor": str(number + 1)}} if number < 2 else {})


def stuck(_):
    return {"data": [entry(0)], "has_more": True}


def endless(query):
    return {"data": [entry(int(query.get("after", "b0")[1:]) + 1)], "has_more": True}


@pytest.fixture
async def find(outside):
    chat = Chat("mine", ModelSettings(base_url=f"{outside.url}/v1"), PROFILES["groq"])

    async def in_list(page, file_id):
        outside.received.clear()
        outside.receiver = lambda received: web.json_response(page(URL(received.path).query))
        return await BatchApi(chat).find(file_id, datetime.now(UTC))

    yield in_list
    await chat.close()


async def test_groqs_paging_is_followed_to_its_end(find, outside):
    assert (await find(groq, "f2")).id == "b2"
    assert await find(groq, "none") is None and len(outside.received) == 3


@pytest.mark.parametrize(("page", "requests"), [(stuck, 2), (endless, MOST_PAGES)])
async def test_a_list_without_an_end_is_given_up_and_proves_no_absence(find, outside, page, requests):
    with pytest.raises(Fault):
        await find(page, "none")
    assert len(outside.received) == requests
