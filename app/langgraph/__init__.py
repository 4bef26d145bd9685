"""The protocol of the stock LangGraph SDK, as an adapter over the same control and views as `/v1`.

A thread is a Perdure run, an interrupt is a pending approval, and what the SDK calls a run is a turn here.
"""
