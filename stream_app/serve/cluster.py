"""Puts a question to the owners of partitions. An answer is whole, or there is none."""

import asyncio
import time
from collections.abc import Iterable
from typing import Any

import aiohttp

from stream_app.serve.holding import Holding, Moving
from stream_app.serve.questions import Inquiry, Lookup, Question
from stream_app.state.packing import pack, unpack

PEER_PATH = "/internal/1/{stream}"
_TURN = 0.005  # seconds of answering before other work gets the loop


async def answer(holding: Holding, inquiry: Inquiry) -> dict[int, Any]:
    """Answer from this worker's own partitions."""
    answers = {}
    turn_ends = time.monotonic() + _TURN
    for number in dict.fromkeys(inquiry.partitions):
        if time.monotonic() > turn_ends:
            await asyncio.sleep(0)
            turn_ends = time.monotonic() + _TURN
        answers[number] = inquiry.question.answer(number, holding.partition(number))
    return answers


class Cluster:
    """All the workers that share the id."""

    def __init__(self, token: str | None) -> None:
        headers = {"Authorization": f"Bearer {token}"} if token else None
        self._session = aiohttp.ClientSession(headers=headers)

    async def close(self) -> None:
        await self._session.close()

    async def ask_all(self, holding: Holding, question: Question) -> list[Any]:
        """Every partition's answer, in order."""
        answers = await self.ask(holding, question, range(holding.size))
        return [answers[number] for number in range(holding.size)]

    async def ask(
        self, holding: Holding, question: Question, partitions: Iterable[int]
    ) -> dict[int, Any]:
        by_owner: dict[str | None, list[int]] = {}
        for number in partitions:
            by_owner.setdefault(holding.owners.get(number), []).append(number)
        asked = [
            self._ask_peer(url, holding, Inquiry(question, numbers))
            if url
            else answer(holding, Inquiry(question, numbers))
            for url, numbers in by_owner.items()
        ]
        if len(asked) == 1:
            return await asked[0]
        return {n: found for part in await asyncio.gather(*asked) for n, found in part.items()}

    async def _ask_peer(self, url: str, holding: Holding, inquiry: Inquiry) -> dict[int, Any]:
        patience = 10.0
        if isinstance(question := inquiry.question, Lookup):
            theirs = {number: question.keys[number] for number in inquiry.partitions}
            inquiry.question = Lookup(theirs, question.level, question.at)
            patience = 2.0
        try:
            async with self._session.post(
                url + PEER_PATH.format(stream=holding.stream.name),
                data=pack(inquiry),
                timeout=aiohttp.ClientTimeout(total=patience),
                allow_redirects=False,
            ) as response:
                if response.status != 200:
                    raise Moving(f"The worker at {url} answered {response.status}.")
                answers: dict[int, Any] = unpack(await response.read())
                return answers
        except aiohttp.ClientError, TimeoutError, ValueError:
            raise Moving(f"The worker at {url} holds some of this state and is away.") from None
