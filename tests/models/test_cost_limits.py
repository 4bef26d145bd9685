"""A cost limit in the settings, for a model without a price."""

from support.jobs import job

LIMIT = {"budget": {"max_cost_usd": 5}}


async def test_the_job_is_refused_unless_the_model_is_free(launch):
    free = {"input_usd_per_million": 0, "output_usd_per_million": 0}
    api = await launch(models={"free": free}, **LIMIT)

    refusal = (await api.http.post("/v1/runs", json=job(1, model="unpriced"))).json()

    assert refusal["code"] == "no_price" and "The settings' max_cost_usd" in refusal["detail"]
    await api.finish(job(1, model="free"))
    assert api.services.models.cost_limit_problem("local", api.services.settings.budget) is None


async def test_a_worker_with_that_limit_pauses_a_run_that_was_accepted_without_it(launch, outside):
    api = await launch(worker=False)
    await launch(**LIMIT)
    run = await api.finish(job(1, model="unpriced"), "paused")
    assert "no known price" in run["reason"]["message"] and not outside.asked
