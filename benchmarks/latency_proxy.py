"""A TCP proxy that delays each request. It does not parse HTTP, so it uses little CPU."""

import asyncio
import multiprocessing
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_BUFFER_BYTES = 1 << 22


@contextmanager
def start_latency_proxy(upstream_port: int, delay_seconds: float) -> Iterator[int]:
    """Yield a loopback port that forwards to the loopback port `upstream_port`."""
    with socket.create_server(("127.0.0.1", 0), backlog=256) as listener:
        process = multiprocessing.get_context("spawn").Process(
            target=_run_proxy, args=(listener, upstream_port, delay_seconds), daemon=True
        )
        process.start()
        try:
            yield listener.getsockname()[1]
        finally:
            process.terminate()


def _run_proxy(listener: socket.socket, upstream_port: int, delay_seconds: float) -> None:
    async def handle_client(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upstream_reader, upstream_writer = await asyncio.open_connection(
            "127.0.0.1", upstream_port, limit=_BUFFER_BYTES
        )
        await asyncio.gather(
            _forward_stream(reader, upstream_writer, delay_seconds),
            _forward_stream(upstream_reader, writer, 0),
        )

    async def serve_forever() -> None:
        await (await asyncio.start_server(handle_client, sock=listener)).serve_forever()

    asyncio.run(serve_forever())


async def _forward_stream(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay_seconds: float
) -> None:
    with suppress(ConnectionError):
        while chunk := await reader.read(_BUFFER_BYTES):
            if delay_seconds:
                await asyncio.sleep(delay_seconds)
            writer.write(chunk)
    writer.close()
