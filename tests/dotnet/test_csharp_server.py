"""The ASP.NET Core example, under load while its model is replaced."""

import asyncio
import itertools
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from dotnet_programs import command, library

import headrace as hr

REQUESTS, CLIENTS, SWAPS = 100_000, 16, 500
WIDTH = 1 << 18  # A model of 2 MB, so that 500 which were kept would show.


def save_version(path, version):
    """y = version * x + version. Two parameters hold the version, so a mix of models would show."""
    g = hr.Graph()
    weights = [g.parameter(name, value=np.full(WIDTH, version, np.float32)) for name in "ab"]
    g.output("y", g.input("x", ("batch", 2)) * weights[0][:2] + weights[1][:2])
    hr.Model(g).save(path)


@pytest.fixture
def server(build_dir, tmp_path):
    """Its process, its port and its model's file."""
    path = tmp_path / "model.safetensors"
    save_version(path, 0)
    environment = {**os.environ, "HEADRACE_LIBRARY": library(build_dir)}
    environment["DOTNET_GCgen0size"] = "0x1000000"  # By default it grows to the processor's cache.
    with subprocess.Popen(
        [*command("Server"), path, "0"], env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            port = re.search(r"at http://127\.0\.0\.1:(\d+)$", process.stdout.readline())[1]
            yield process, int(port), path
        finally:
            process.terminate()
        assert (process.stdout.read(), process.wait()) == ("", 0)


class Client:
    def __init__(self, port):
        self.port = port

    async def __aenter__(self):
        self.reader, self.writer = await asyncio.open_connection("127.0.0.1", self.port)
        return self

    async def __aexit__(self, *_):
        self.writer.close()

    async def post(self, route, content=None):
        body = json.dumps(content)
        self.writer.write(
            f"POST {route} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        head = await self.reader.readuntil(b"\r\n\r\n")
        chunks = await self.reader.readuntil(b"\r\n0\r\n\r\n")
        return int(head.split()[1]), json.loads(b"".join(chunks.split(b"\r\n")[1::2]))


def resident_bytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(re.search(r"RssAnon:\s*(\d+)", status)[1])


def test_no_answer_fails_or_is_wrong_through_swaps_and_memory_stays_flat(server):
    process, port, path = server
    numbers, versions, memory = itertools.count(), set(), []

    async def ask(due):
        async with Client(port) as client:
            while (number := next(numbers)) < REQUESTS:
                if number % (REQUESTS // SWAPS) == 0:
                    await due.put(number)  # Waits if the swaps have fallen behind.
                x = [number % 1000, -1] * (1 + number % 3)
                status, answer = await client.post("/predict", {"input": x})
                version = answer["version"]
                assert (status, answer["output"]) == (200, [version * (v + 1) for v in x])
                versions.add(version)

    async def swap(due):
        async with Client(port) as client:
            for version in range(1, SWAPS + 1):
                await due.get()
                await asyncio.to_thread(save_version, path, version)
                assert await client.post("/reload") == (200, {"version": version})
                memory.append(resident_bytes(process))

    async def load():
        due = asyncio.Queue(1)
        await asyncio.wait_for(asyncio.gather(swap(due), *(ask(due) for _ in range(CLIENTS))), 900)

    asyncio.run(load())
    print(f"{len(versions)} versions; MB:", [size >> 20 for size in memory[::25]])
    assert len(versions) > SWAPS // 2
    assert max(memory[SWAPS // 2 :]) < max(memory[: SWAPS // 2]) + (16 << 20)


def test_a_bad_request_or_file_is_refused_and_the_old_model_goes_on(server):
    _, port, path = server

    async def session():
        async with Client(port) as client:
            path.write_text("<!DOCTYPE html>")
            for route, content, cause in [
                ("/predict", {"input": [1, 2, 3]}, "3 elements"),
                ("/predict", {"input": [1, 2], "shape": [2, 2]}, "(2, 2)"),
                ("/predict", {}, 'no "input"'),
                ("/reload", None, "web page"),
            ]:
                status, answer = await client.post(route, content)
                assert status == 422
                assert cause in answer["error"]
            good = await client.post("/predict", {"input": [1, "Infinity"]})
            assert good == (200, {"version": 0, "output": [0, "NaN"]})

    asyncio.run(asyncio.wait_for(session(), 60))
