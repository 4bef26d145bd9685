"""Passes connections on to PostgreSQL, and holds all bytes back on their way: `slow_relay HOST PORT SECONDS`."""

import asyncio
import contextlib
import json
import sys
import time


async def delay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, seconds: float) -> None:
    under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def deliver() -> None:
        with contextlib.closing(writer):
            while (parcel := await under_way.get())[1]:
                await asyncio.sleep(parcel[0] - time.monotonic())
                writer.write(parcel[1])

    delivery = asyncio.create_task(deliver())
    with contextlib.suppress(ConnectionError):
        while data := await reader.read(1 << 16):
            under_way.put_nowait((time.monotonic() + seconds, data))
    under_way.put_nowait((0, b""))
    await delivery


async def main(host: str, port: int, seconds: float) -> None:
    async def connected(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        from_server, to_server = await (
            asyncio.open_unix_connection(f"{host}/.s.PGSQL.{port}")
            if host.startswith("/")
            else asyncio.open_connection(host, port)
        )
        await asyncio.gather(delay(from_client, to_server, seconds), delay(from_server, to_client, seconds))

    server = await asyncio.start_server(connected, "127.0.0.1", 0)
    print(json.dumps({"event": "listening", "port": server.sockets[0].getsockname()[1]}), flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3])))
